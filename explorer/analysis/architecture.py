"""A run's depth and attention heads, from its settings or, for a PyG module, from its forward pass."""

from explorer.analysis.formula import get_layer_formula
from explorer.config import RunSpec
from explorer.models.records import ModuleRecord
from explorer.training.run import Run


def get_num_hops(run: Run) -> int:
    """Return how many times messages pass along the input edges. The run must have a snapshot."""
    if isinstance(record := run.snapshots[0].record, ModuleRecord):
        return record.num_hops
    return run.spec.get(RunSpec.layers, 0) if run.spec.model_info.uses_graph else 0


def describe_missing_hops(run: Run) -> str:
    """Return why `get_num_hops` does not describe the model's receptive field, or "" if it does."""
    model = run.spec.model_info
    if not model.uses_graph:
        return f"{model.short_label} ignores the edges, so a node's receptive field is the node itself."
    if model.learns_graph:
        return (
            f"{model.label} passes messages along graphs that it learns, not hop by hop on the input graph."
        )
    if model.has_global_state:
        return f"{model.label} has a global state, through which a node can depend on every other node."
    if not get_num_hops(run):
        return f"{model.label} calls no PyG MessagePassing layer, so its hops cannot be counted."
    return ""


def get_attention_heads(run: Run) -> tuple[int, ...]:
    """Return the number of heads of each attention layer. The run must have a snapshot."""
    if isinstance(record := run.snapshots[0].record, ModuleRecord):
        return record.attention_heads
    formula = get_layer_formula(run.spec)
    if not (run.spec.model_info.has_attention and formula):
        return ()
    return tuple(formula.get_num_heads(run.spec, layer) for layer in range(run.spec.layers))
