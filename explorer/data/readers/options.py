"""The user's reader options. The field names are public keywords and command-line options."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.config import InputError

# Each role that at most one column has, and the option that assigns it.
ROLE_OPTIONS = {"id": "id", "name": "names", "label": "label", "split": "split_column", "group": "group"}
_CHOICES = {
    "kind": ("table", "edges", "adjacency"),
    "label_type": ("classes", "number"),
    "decimal": (".", ","),
}


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """None means "infer and report". For an option that names a column, "" means "no such column"."""

    label: str | None = None
    label_type: str | None = None
    id: str | None = None
    names: str | None = None
    split_column: str | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    feature: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    smiles: str | None = None
    graph_id: str | None = None
    directed: bool | None = None  # None is False, except for a PyG `Data` whose edges are not symmetric
    bipartite: bool | None = None
    kind: str | None = None
    header: bool | None = None
    sheet: str | None = None
    transpose: bool = False
    encoding: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name in ("ignore", "feature", "categorical"):
            columns = getattr(self, name)
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else tuple(columns))
        for name in ("directed", "bipartite"):
            if (value := getattr(self, name)) not in (None, True, False):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
