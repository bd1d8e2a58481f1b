"""The one-sentence summary of a data set."""

from explorer.config.formatting import format_count, quote_text
from explorer.data.dataset import Dataset


def describe_dataset(dataset: Dataset) -> str:
    """Return, for example, "100 rows, 3 feature columns, label “species” (2 classes)"."""
    clauses = [format_count(dataset.num_nodes, dataset.node_noun)]
    if num_graphs := dataset.metadata.num_graphs:
        clauses.insert(0, format_count(num_graphs, "molecule" if dataset.node_noun == "atom" else "graph"))
    if dataset.has_graph:
        clauses.append(format_count(dataset.num_edges, "directed edge" if dataset.directed else "edge"))
    clauses.append(format_count(len(dataset.columns), "feature column"))
    if not dataset.labeled_mask.any():
        return ", ".join([*clauses, "no label"])
    label_type = format_count(len(dataset.classes), "class") if dataset.classes else "a number"
    return ", ".join([*clauses, f"label {quote_text(dataset.label_name)} ({label_type})"])
