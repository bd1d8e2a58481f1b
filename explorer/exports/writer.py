"""The one writer for files on disk: it replaces a result set as a whole, and never a user's file.

A result set is the files of one command. Each set has its own manifest of SHA-256 digests in the output
directory, so commands that share a directory never rewrite each other's manifest.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from explorer.config import InputError

_PREFIX = ".gnn-explorer-"


@dataclass(frozen=True)
class OutputWriter:
    directory: Path
    result_set: str | None  # names the manifest; None writes no manifest
    input_paths: Collection[str | Path] = ()  # never replaced or removed
    # Identifies, by its content, a file that the product wrote and that no manifest covers.
    is_product_file: Callable[[Path], bool] = lambda path: False

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise `InputError` unless `write_files` could write `names` now. Creates the directory."""
        with report_write_errors(self.directory):
            self.directory.mkdir(parents=True, exist_ok=True)
            self._check_collisions(names)
            tempfile.TemporaryFile(dir=self.directory).close()

    def write_files(self, builders: Mapping[str, Callable[[], bytes]]) -> list[Path]:
        """Replace the previous result set with `builders`' files, or on any exception change nothing."""
        self.check_writable(builders)
        with report_write_errors(self.directory):
            staging_directory = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}staging-", dir=self.directory))
            try:
                digests = {
                    name: _write_synced(staging_directory / name, build()) for name, build in builders.items()
                }
                manifest_names = [f"{_PREFIX}{self.result_set}.json"] if self.result_set else []
                for name in manifest_names:
                    _write_synced(staging_directory / name, json.dumps({"sha256": digests}).encode())
                self._check_collisions(builders)  # again, since building can take minutes
                stale_names = [stale for name in manifest_names for stale in self._find_stale(name, builders)]
                _swap_files(self.directory, staging_directory, [*manifest_names, *builders], stale_names)
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)
        return [self.directory / name for name in builders]

    def _check_collisions(self, names: Iterable[str]) -> None:
        existing = [path for name in names if (path := self.directory / name).exists(follow_symlinks=False)]
        if input_path := next(filter(self._is_input, existing), None):
            raise InputError(
                f"The results would overwrite your data, {input_path}. Choose another directory."
            )
        manifests = [_read_manifest(path) for path in self.directory.glob(f"{_PREFIX}*.json")]
        if collisions := [str(path) for path in existing if not self._is_replaceable(path, manifests)]:
            raise InputError(
                f"The results would overwrite {', '.join(collisions)}: not recorded as GNN Explorer's "
                f"output, or edited since. Move or delete {'it' if len(collisions) == 1 else 'them'}, "
                "or choose another output path."
            )

    def _is_input(self, path: Path) -> bool:
        input_paths = (Path(input_path).expanduser() for input_path in self.input_paths)
        return path.exists() and any(other.exists() and path.samefile(other) for other in input_paths)

    def _is_replaceable(self, path: Path, manifests: list[dict[str, str]]) -> bool:
        if not (digest := _compute_digest(path)):
            return False
        return any(manifest.get(path.name) == digest for manifest in manifests) or self.is_product_file(path)

    def _find_stale(self, manifest_name: str, new_names: Collection[str]) -> list[str]:
        """Return the previous set's unedited files that are neither in `new_names` nor inputs."""
        digests = _read_manifest(self.directory / manifest_name)
        return [
            path.name
            for path in self.directory.iterdir()
            if path.name in digests
            and path.name not in new_names
            and digests[path.name] == _compute_digest(path)
            and not self._is_input(path)
        ]


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError`, such as a full disk, to an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written to: {error.strerror or error}.") from None


def _swap_files(directory: Path, staging_directory: Path, names: list[str], stale_names: list[str]) -> None:
    """Move the old files out and the staged files in, and roll back on any exception.

    Every old file leaves before a new one arrives, so even a killed process never mixes two sets. `names`
    starts with the manifest, which leaves last and arrives first, so it covers every file that is present.
    """
    old_names = [name for name in (*stale_names, *reversed(names)) if (directory / name).exists()]
    for name in set(old_names) & set(names):
        shutil.copymode(directory / name, staging_directory / name)
    # Outside `staging_directory`, so that the old files survive a failed rollback.
    backup_directory = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}backup-", dir=directory))
    moves = [(directory / name, backup_directory / name) for name in old_names]
    moves += [(staging_directory / name, directory / name) for name in names]
    try:
        for source, destination in moves:
            source.replace(destination)
    except BaseException:
        # The file system says which moves happened: Ctrl-C can arrive between a move and any record of it.
        for source, destination in reversed(moves):
            if not source.exists() and destination.exists():
                destination.replace(source)
        backup_directory.rmdir()
        raise
    shutil.rmtree(backup_directory, ignore_errors=True)


def _write_synced(path: Path, content: bytes) -> str:
    """Write `content` through to the disk, which is where some file systems first report no space."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return hashlib.sha256(content).hexdigest()


def _compute_digest(path: Path) -> str | None:
    """Return None for a symbolic link or a directory, which the product never writes."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_manifest(path: Path) -> dict[str, str]:
    """Return file name → digest. A missing or damaged manifest covers no file."""
    try:
        return dict(json.loads(path.read_bytes())["sha256"])
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return {}
