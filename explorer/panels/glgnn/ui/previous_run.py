"""Keeps the selection weights of the previous run, for comparison with the displayed one."""

from dataclasses import dataclass

from explorer.analysis.selection import FeatureSelection
from explorer.app.session_store import get_session_value
from explorer.training.run import Run


@dataclass
class _RunHistory:
    current: Run | None = None
    previous: Run | None = None  # the last other run that finished on the same data


def get_previous_weights(run: Run, module: int | None) -> dict[str, float]:
    """Return column name → weight in the previous run. Call it on every rerun, to track `run`."""
    history = get_session_value(_RunHistory)
    last = history.current
    if last and last.spec != run.spec:
        if last.spec.data_fingerprint != run.spec.data_fingerprint:
            history.previous = None
        elif last.is_finished and not last.error:
            history.previous = last
    history.current, previous = run, history.previous
    if previous is None or previous.spec == run.spec or (module or 0) >= previous.spec.num_modules:
        return {}
    selection = FeatureSelection.from_snapshot(previous.get_snapshot())
    weights = selection.weights if module is None else selection.module_weights[module]
    return dict(zip(previous.data.columns, weights.tolist(), strict=True))
