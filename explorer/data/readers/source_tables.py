"""The record of a user's input that a `Dataset` keeps for exports, saved models and role changes."""

from dataclasses import dataclass, field

from explorer.data.readers.collections.encoder import CollectionEncoder
from explorer.data.readers.encoding import ColumnEncoding
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.roles import ColumnRoles
from explorer.data.readers.table import Table


@dataclass(frozen=True, eq=False)
class SourceTables:
    """The unencoded node and edge tables. `build_dataset` fills `roles`, `encodings` and `weight_scale`."""

    nodes: Table | None
    edges: Table | None
    options: ReaderOptions
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    encodings: tuple[ColumnEncoding, ...] = ()
    files: tuple[str, ...] = ()  # every input that was a file: the data, then the edge list
    weight_scale: float = 1.0  # the divisor of the edge weights
    has_in_memory_input: bool = False  # an input was a DataFrame or a graph object
    edge_feature_columns: tuple[str, ...] = ()  # numeric columns of `edges`, from a PyG `edge_attr`
    id_prefixes: dict[str, str] = field(default_factory=dict)  # `Bipartition.prefixes`, from `build_dataset`
    collection_encoder: CollectionEncoder | None = None  # filled by `build_dataset` for a collection

    @property
    def is_reproducible(self) -> bool:
        """Whether a script can read the same data from `files` alone."""
        return bool(self.files) and not self.has_in_memory_input
