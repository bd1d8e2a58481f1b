"""Lists and reads the files of a directory or a zip. Members are read into memory and never extracted."""

import io
import itertools
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from explorer.config import InputError
from explorer.config.limits import MAX_BUNDLE_MEMBERS, MAX_FILE_BYTES
from explorer.data.readers.files import InputFile

_CENTRAL_DIRECTORY_SIGNATURE = b"PK\x01\x02"


@dataclass(frozen=True)
class Member:
    path: PurePosixPath  # relative to the bundle; used only for matching and in messages
    size: int
    read_file: Callable[[], InputFile]


def list_directory_members(directory: Path) -> list[Member]:
    paths = list(itertools.islice(directory.rglob("*"), MAX_BUNDLE_MEMBERS + 1))
    _check_member_count(directory.name, len(paths))
    return _drop_metadata(
        Member(
            PurePosixPath(path.relative_to(directory).as_posix()),
            path.stat().st_size,
            partial(InputFile.from_path, path),
        )
        for path in paths
        if path.is_file()
    )


def list_zip_members(file: InputFile) -> list[Member]:
    # ZipFile builds a record for every entry, so the entries are counted before it is opened.
    _check_member_count(file.name, file.content.count(_CENTRAL_DIRECTORY_SIGNATURE))
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.content))
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(f"{file.name} cannot be read as a zip: {error}.") from None

    def read_member(info: zipfile.ZipInfo, name: str) -> InputFile:
        # zipfile bounds the output of deflate alone. Other methods can expand past the declared size.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{file.name}: {name} must be stored or compressed with deflate.")
        try:
            with archive.open(info) as stream:
                return InputFile(name, stream.read(info.file_size + 1))
        except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError:
            raise InputError(f"{file.name}: {name} is corrupt or encrypted.") from None

    entries = [(PurePosixPath(info.filename.replace("\\", "/")), info) for info in archive.infolist()]
    return _drop_metadata(
        Member(path, info.file_size, partial(read_member, info, path.name))
        for path, info in entries
        if not info.filename.endswith(("/", "\\"))
    )


def check_unpacked_size(name: str, members: Iterable[Member]) -> None:
    if (size := sum(member.size for member in members)) > MAX_FILE_BYTES:
        raise InputError(
            f"{name} holds {size / 1e6:,.0f} MB once unpacked; the limit is {MAX_FILE_BYTES / 1e6:.0f} MB."
        )


def _check_member_count(name: str, count: int) -> None:
    if count > MAX_BUNDLE_MEMBERS:
        raise InputError(f"{name} has too many files; the limit is {MAX_BUNDLE_MEMBERS:,}.")


def _drop_metadata(members: Iterable[Member]) -> list[Member]:
    """Return `members` sorted by path, without the files that macOS adds."""
    return sorted(
        (
            member
            for member in members
            if "__MACOSX" not in member.path.parts and not member.path.name.startswith(("._", ".DS_Store"))
        ),
        key=lambda member: member.path,
    )
