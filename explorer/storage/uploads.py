"""Stores each uploaded data set on disk under a random token, so that it persists and a URL can name it.

`TOKEN.upload` is the archive. `TOKEN.owners` lists the SHA-256 hashes of the owner ids that may replace or
delete it, one per line. An upload without that file has no owner.
"""

import hashlib
import os
import re
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from platformdirs import user_data_path

from explorer.config import InputError
from explorer.data.dataset import Dataset

QUOTA_BYTES = 2_000_000_000
RETENTION_DAYS = 30
RETENTION_NOTICE = (
    "Your data stays on the machine that serves this page until it has not been opened for "
    f"{RETENTION_DAYS} days. "
    f"All uploads share {QUOTA_BYTES / 1e9:.0f} GB. Nobody can list them, but whoever has your "
    "link sees yours, except for its ignored columns."
)
_TOKEN_PATTERN = re.compile(r"[0-9a-f]{32}")
_WRITE_LOCK = threading.RLock()

# Inode and size: a cache key that changes when another process replaces the file. mtime records the last use.
type FileVersion = tuple[int, int]


def get_upload_directory() -> Path:
    return Path(os.environ.get("GNN_EXPLORER_UPLOADS") or user_data_path("gnn-explorer") / "uploads")


def is_token(text: str) -> bool:
    return _TOKEN_PATTERN.fullmatch(text) is not None


def generate_owner_id() -> str:
    return secrets.token_hex(16)


def store_upload(dataset: Dataset, owner_id: str | None = None, replace_token: str | None = None) -> str:
    """Store `dataset` and return its token. Raise InputError if it would exceed the quota.

    If `owner_id` owns the upload `replace_token`, that upload is replaced atomically and keeps its token.
    """
    from explorer.storage.archive import pack_archive  # deferred: it imports pandas

    if source := dataset.source_tables:  # A shared link must not reveal the owner's directory paths.
        file_names = tuple(Path(file).name for file in source.files)
        dataset = replace(dataset, source_tables=replace(source, files=file_names))
    content = pack_archive("data set", {"data": dataset})
    try:
        with _WRITE_LOCK:
            get_upload_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            used_bytes = delete_expired_uploads()
            if replace_token and is_owner(replace_token, owner_id):
                _check_quota(used_bytes - _get_archive_path(replace_token).stat().st_size + len(content))
                _write_archive(replace_token, content)
                return replace_token
            _check_quota(used_bytes + len(content))
            return _create_upload(content, owner_id)
    except OSError as error:
        raise InputError(
            f"The data could not be stored: {error.strerror}. "
            "Set GNN_EXPLORER_UPLOADS to a writable directory with free space."
        ) from None


def open_upload(token: str) -> Dataset:
    """Return the complete upload, including its ignored columns."""
    return _load_upload(token, _read_complete)


def open_upload_as(token: str, owner_id: str | None) -> Dataset:
    """Return the upload, without its ignored columns unless `owner_id` owns it."""
    return _load_upload(token, _read_complete if is_owner(token, owner_id) else _read_redacted)


def is_owner(token: str, owner_id: str | None) -> bool:
    if owner_id and is_token(token):
        with suppress(OSError):
            owner_hashes = _get_owners_path(token).read_bytes().split()
            return _hash_owner_id(owner_id) in owner_hashes and _get_archive_path(token).exists()
    return False


def add_owner(token: str, owner_id: str) -> None:
    with _WRITE_LOCK:
        if not is_owner(token, owner_id):
            with _get_owners_path(token).open("ab") as file:
                file.write(_hash_owner_id(owner_id) + b"\n")


def list_owned_uploads(owner_id: str) -> list[str]:
    return [path.stem for path in get_upload_directory().glob("*.owners") if is_owner(path.stem, owner_id)]


def delete_owned_upload(token: str, owner_id: str) -> None:
    """Delete the upload if `owner_id` owns it. Raise InputError if its file cannot be removed."""
    try:
        with _WRITE_LOCK:
            if is_owner(token, owner_id):
                _delete_files(token)
    except OSError as error:
        raise InputError(f"The upload could not be deleted: {error.strerror}.") from None


def _check_quota(total_bytes: int) -> None:
    if total_bytes > QUOTA_BYTES:
        raise InputError(
            f"The upload quota of {QUOTA_BYTES / 1e9:.0f} GB is used up. Delete an earlier upload, or wait: "
            f"each expires after {RETENTION_DAYS} days without use."
        )


def _create_upload(content: bytes, owner_id: str | None) -> str:
    token = secrets.token_hex(16)
    try:
        if owner_id:
            add_owner(token, owner_id)
        _write_archive(token, content)
    except BaseException:
        _delete_files(token)
        raise
    return token


def _write_archive(token: str, content: bytes) -> None:
    temporary_path = _get_archive_path(token).with_suffix(".partial")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(_get_archive_path(token))
    finally:
        temporary_path.unlink(missing_ok=True)
    _clear_caches()


def _delete_files(token: str) -> None:
    for suffix in (".upload", ".partial", ".owners"):
        _get_archive_path(token).with_suffix(suffix).unlink(missing_ok=True)
    _clear_caches()


def _load_upload(token: str, read_archive: Callable[[Path, FileVersion], Dataset]) -> Dataset:
    try:
        if is_token(token):
            if not _is_expired(path := _get_archive_path(token)):
                with suppress(OSError):  # A read-only directory still serves its uploads.
                    os.utime(path)
                status = path.stat()
                return read_archive(path, (status.st_ino, status.st_size))
            delete_expired_uploads()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(
            f"The upload could not be read_archive: {error.strerror}. "
            "Set GNN_EXPLORER_UPLOADS to a readable directory on the server."
        ) from None
    raise InputError(
        f"The data that this link names is not here. An upload is deleted after {RETENTION_DAYS} days "
        "without use, and opens only on the server that received it. Upload it again under Your data."
    )


@lru_cache(maxsize=8)
def _read_complete(path: Path, version: FileVersion) -> Dataset:
    from explorer.storage.archive import unpack_archive

    return unpack_archive("data set", "This upload", path.read_bytes(), lambda data: data)


@lru_cache(maxsize=8)
def _read_redacted(path: Path, version: FileVersion) -> Dataset:
    from explorer.data.redaction import redact_ignored_columns

    return redact_ignored_columns(_read_complete(path, version))


def _clear_caches() -> None:
    _read_complete.cache_clear()
    _read_redacted.cache_clear()


def _hash_owner_id(owner_id: str) -> bytes:
    return hashlib.sha256(owner_id.encode()).hexdigest().encode()


def _get_owners_path(token: str) -> Path:
    return _get_archive_path(token).with_suffix(".owners")


def _get_archive_path(token: str) -> Path:
    return get_upload_directory() / f"{token}.upload"


def _is_expired(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > RETENTION_DAYS * 86_400


def delete_expired_uploads() -> int:
    """Delete the uploads unused for RETENTION_DAYS, and return the total size of the rest in bytes."""
    total_bytes = 0
    for path in get_upload_directory().glob("*.upload"):
        with suppress(OSError):
            if is_token(path.stem) and _is_expired(path):
                _delete_files(path.stem)
            else:
                total_bytes += path.stat().st_size
    return total_bytes
