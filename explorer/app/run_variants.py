"""Trains variants of the displayed run, which differ from it in a few settings."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

from explorer.app.async_results import schedule_rerun
from explorer.app.page_state import PageState
from explorer.config import InputError
from explorer.training.run import Run
from explorer.visualization.formatting import format_score


def train_variants[K: Hashable](state: PageState, overrides: Mapping[K, Mapping[str, Any]]) -> dict[K, Run]:
    """Return the finished variants by key, and poll until the others finish.

    A variant equal to the displayed run is returned even while it trains. One over a limit is omitted.
    """
    runs, pending_count = {}, 0
    max_pending_count = 2 if state.run.is_finished else 1  # The displayed run has priority.
    for index, (key, settings) in enumerate(overrides.items()):
        with suppress(InputError):
            spec = state.create_variant_spec(**settings)
            if spec == state.run.spec:
                runs[key] = state.run
            elif pending_count < max_pending_count:
                run = state.session.subscribe_run(state.run.dataset, spec, f"variant {index}")
                if run.is_finished:
                    runs[key] = run
                else:
                    pending_count += 1
    if pending_count:
        schedule_rerun("variants", 0.5)
    return runs


def get_test_score(run: Run | None) -> float:
    """Return the test score, or NaN unless `run` finished successfully."""
    return run.test if run and run.is_finished and not run.error else math.nan


def format_test_score(run: Run | None) -> str:
    if not (run and run.is_finished):
        return "…"
    return "failed" if run.error else format_score(run, run.test)
