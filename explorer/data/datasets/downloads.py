"""Downloads public data sets into a cache, and verifies each file's SHA-256 before it is read."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from explorer.config import InputError

_TIMEOUT_SECONDS = 10


class DownloadSource(NamedTuple):
    url: str  # the prefix of each file's URL
    sha256: dict[str, str]  # by file name


_MANIFEST = json.loads(files(__package__).joinpath("downloads.json").read_text(encoding="utf-8"))
DOWNLOAD_SOURCES = {name: DownloadSource(entry["url"], entry["sha256"]) for name, entry in _MANIFEST.items()}


def get_cache_directory() -> Path:
    return Path(os.environ.get("GNN_EXPLORER_DATA") or user_cache_path("gnn-explorer") / "data")


def fetch_dataset(name: str) -> Path:
    """Return the directory of the data set `name`, after downloading any missing or corrupt file."""
    import pooch
    from requests import RequestException

    pooch.get_logger().setLevel("WARNING")
    directory, source = get_cache_directory() / name, DOWNLOAD_SOURCES[name]
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    for file_name, checksum in source.sha256.items():
        url = source.url + file_name
        try:
            pooch.retrieve(url, checksum, file_name, directory, downloader=downloader)
        except RequestException:
            raise InputError(
                f"{name} needs the file {file_name}, which could not be downloaded. Connect to the internet "
                f"and try again, or save {url} in {directory}. The embedded data sets work without it."
            ) from None
        except ValueError:
            raise InputError(
                f"The download of {file_name} failed its SHA-256 check and was discarded. Try again."
            ) from None
        except OSError:
            raise InputError(
                f"{name} needs the file {file_name}, but {directory} is not writable. "
                "Set GNN_EXPLORER_DATA to a writable directory."
            ) from None
    return directory
