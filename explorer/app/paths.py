"""Locations of the page scripts, assets and theme, in an installed package or in a checkout."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent
_BUNDLED_DIRECTORY = _PACKAGE_DIRECTORY / "bundled"
ROOT_DIRECTORY = _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent
ASSETS_DIRECTORY = ROOT_DIRECTORY / "assets"
PAGES_DIRECTORY = ROOT_DIRECTORY / "pages"
LESSON_DIRECTORIES = [ASSETS_DIRECTORY / "lessons"]  # `--lessons` appends a directory at startup.
