"""Watch graph neural networks train live, and look inside them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.api import (
        cross_validate,
        explain_prediction,
        export,
        load,
        plot_graph,
        predict,
        results,
        save,
        show,
        train,
        wrap_model,
    )
    from explorer.config import InputError
    from explorer.data.messages import DataWarning
    from explorer.estimators import GLGNNClassifier, GLGNNRegressor, GLGNNSelector
    from explorer.exports.pyg import to_pyg

__all__ = [
    "DataWarning",
    "GLGNNClassifier",
    "GLGNNRegressor",
    "GLGNNSelector",
    "InputError",
    "cross_validate",
    "explain_prediction",
    "export",
    "load",
    "plot_graph",
    "predict",
    "results",
    "save",
    "show",
    "to_pyg",
    "train",
    "wrap_model",
]
# The public names that `explorer.api` does not define.
_MODULE_BY_NAME = {
    "DataWarning": "explorer.data.messages",
    "InputError": "explorer.config",
    "to_pyg": "explorer.exports.pyg",
    **dict.fromkeys(("GLGNNClassifier", "GLGNNRegressor", "GLGNNSelector"), "explorer.estimators"),
}


def __getattr__(name: str) -> Any:
    """Import a public name's module on first use, so that the command and the workers start faster."""
    if name not in __all__:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME.get(name, "explorer.api")), name)


def __dir__() -> list[str]:
    return __all__
