"""Checks for PyG, which is not installed on Python 3.15."""

import warnings
from importlib.util import find_spec

from explorer.config.errors import InputError


class MissingPyGError(InputError):
    """The requested feature needs PyG."""


def is_pyg_installed() -> bool:
    """Return whether `torch_geometric` can be imported, without importing it."""
    return find_spec("torch_geometric") is not None


def ignore_pyg_import_warning() -> None:
    """Ignore the FutureWarning that torch emits because PyG calls `torch.jit.script` on import."""
    warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning, r"torch\.jit")


def require_pyg(feature: str) -> None:
    """Raise a `MissingPyGError` that names `feature` if PyG is not installed. Call it before the import."""
    ignore_pyg_import_warning()
    if not is_pyg_installed():
        raise MissingPyGError(
            f"{feature} needs PyG (torch-geometric), which is installed only on Python 3.14."
        )
