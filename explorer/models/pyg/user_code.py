"""Transfers a user's code between processes, and reports its errors. This module imports no torch.

Only `explorer.training.user_models` creates a `UserCode`, from a Python object or a path on the command line.
"""

import hashlib
import io
import linecache
import pickle
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from explorer.config.errors import UserCodeError

_PACKAGE_DIRECTORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class UserCode:
    """A pickled object, which stays opaque in the server process."""

    payload: bytes = field(repr=False)
    search_path: tuple[str, ...]  # the creator's `sys.path`, for classes that are pickled by reference

    @classmethod
    def from_object(cls, value: Any) -> UserCode:
        buffer = io.BytesIO()
        with report_user_errors("The model could not be pickled"):
            _Pickler(buffer).dump(value)
        return cls(buffer.getvalue(), tuple(str(Path(entry).absolute()) for entry in sys.path))

    def load_object(self) -> Any:
        """Return a new copy of the object."""
        sys.path.extend(entry for entry in self.search_path if entry not in sys.path)
        with report_user_errors("The model could not be unpickled"):
            return pickle.loads(self.payload)


@dataclass(frozen=True)
class UserModelFactory:
    """The `factory` of a user's registry entry. It imports torch only when it is called."""

    model_class: str  # "module:Class"
    code: UserCode

    def __call__(self, *arguments: Any) -> Any:
        return pkgutil.resolve_name(self.model_class)(*arguments, self.code.load_object())


@dataclass(frozen=True)
class SourceFile:
    """A Python file's text. Every process executes this text, even if the file changes meanwhile."""

    path: Path
    source: str

    def import_module(self) -> ModuleType:
        name = f"model_file_{compute_digest(self.source.encode())}"
        if name not in sys.modules:
            file_name, module = str(self.path), ModuleType(name)
            module.__file__ = file_name
            linecache.cache[file_name] = (len(self.source), None, self.source.splitlines(True), file_name)
            if str(self.path.parent) not in sys.path:
                sys.path.insert(0, str(self.path.parent))
            sys.modules[name] = module
            try:
                with report_user_errors(f"{self.path.name} could not be imported"):
                    exec(compile(self.source, file_name, "exec"), vars(module))
            except UserCodeError:
                del sys.modules[name]
                raise
        return sys.modules[name]


@dataclass(frozen=True)
class SourceAttribute:
    """Unpickles as the attribute `name` of `file`."""

    file: SourceFile
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_attribute, (self.file, self.name)


def _load_attribute(file: SourceFile, name: str) -> Any:
    return getattr(file.import_module(), name)


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


@contextmanager
def report_user_errors(summary: str) -> Iterator[None]:
    """Convert an exception to a `UserCodeError` that holds its traceback, without this package's frames."""
    try:
        yield
    except UserCodeError:
        raise
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not _is_internal_frame(frame)]
        raise UserCodeError(f"{summary}.\n{''.join(report.format()).rstrip()}") from None


def _is_internal_frame(frame: traceback.FrameSummary) -> bool:
    is_dispatch = frame.name in ("_wrapped_call_impl", "_call_impl", "inner") and "torch" in frame.filename
    return is_dispatch or Path(frame.filename).is_relative_to(_PACKAGE_DIRECTORY)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Replace the methods that PyG generates for a layer class, whose modules exist only in this process.

        `MessagePassing.__setstate__` generates them again.
        """
        if isinstance(value, FunctionType) and str(value.__module__).endswith(
            ("_propagate", "_edge_updater")
        ):
            if value.__name__ in ("propagate", "edge_updater"):
                return pkgutil.resolve_name, (f"torch_geometric.nn:MessagePassing.{value.__name__}",)
            if value.__name__ in ("collect", "edge_collect"):
                return type(None), ()
        return super().reducer_override(value)
