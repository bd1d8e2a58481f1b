"""A lesson, and the evaluation of its answer on finished runs. Nothing in a lesson is executed as code."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.config import RunSpec
from explorer.config.run_spec import get_transferable_settings
from explorer.data.dataset import Dataset
from explorer.exports.sweep_tables import format_setting_value
from explorer.panels.lessons.analysis import MEASURES, MeasureKind
from explorer.training.run import Run
from explorer.visualization.formatting import format_score

LIVE_RUN_NAME = ""  # the run on screen, whose quantities have no prefix
PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]*)\}")
COMPARISON_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


class Term(NamedTuple):
    """`factor * quantity + offset`, or the constant `offset` if `quantity` is None.

    A quantity is a measure or a setting, optionally prefixed by a run's name: `test`, `deep.layers`.
    """

    factor: float
    quantity: str | None
    offset: float


class Claim(NamedTuple):
    left: Term
    comparison: str  # a key of COMPARISON_OPERATORS
    right: Term


class Answer(NamedTuple):
    text: str
    claims_hold: bool


class _QuantityValue(NamedTuple):
    number: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Lesson:
    title: str
    question: str
    instructions: str
    page_path: str
    parameters: Mapping[str, str]  # the URL query that sets up the page
    run_overrides: Mapping[str, Mapping[str, Any]]  # name of a further run → its changes to the live run
    answer_template: str
    claims: tuple[Claim, ...]
    explanation: str  # shown only while every claim holds

    def create_specs(self, dataset: Dataset, live_spec: RunSpec) -> dict[str, RunSpec]:
        """Return, by name, the specifications of the live run and of each further run."""
        specs = {LIVE_RUN_NAME: live_spec}
        for name, overrides in self.run_overrides.items():
            setting_overrides = dict(overrides)
            model = setting_overrides.pop("model", live_spec.model)
            settings = get_transferable_settings(dataset.metadata, live_spec, model) | setting_overrides
            specs[name] = dataset.create_spec(model, live_spec.task, live_spec.seed, strict=False, **settings)
        return specs

    def evaluate_answer(self, runs: Mapping[str, Run], node: int) -> Answer:
        """Fill in the answer template and check the claims. Raise the error of any run that failed."""
        for run in runs.values():
            if run.error:
                raise run.error

        def evaluate_term(term: Term) -> float:
            if term.quantity is None:
                return term.offset
            return term.factor * _evaluate_quantity(term.quantity, runs, node).number + term.offset

        claims_hold = all(
            COMPARISON_OPERATORS[claim.comparison](evaluate_term(claim.left), evaluate_term(claim.right))
            for claim in self.claims
        )
        text = PLACEHOLDER_PATTERN.sub(
            lambda match: _evaluate_quantity(match[1], runs, node).text, self.answer_template
        )
        return Answer(text, claims_hold)


def _evaluate_quantity(quantity: str, runs: Mapping[str, Run], node: int) -> _QuantityValue:
    """Return the value of `quantity`. If the run lacks it, the number is NaN, for which every claim fails."""
    run_name, _, name = quantity.rpartition(".")
    run = runs[run_name]
    node = min(node, run.data.num_nodes - 1)  # a further run may have fewer nodes than the live run
    if name == "node":
        return _QuantityValue(math.nan, run.data.display_names[node])
    if name in run.spec.values:
        value = run.spec.values[name]
        return _QuantityValue(
            value if isinstance(value, int | float) else math.nan, format_setting_value(name, value)
        )
    measure = MEASURES.get(name)
    if measure and measure.is_applicable(run.spec):
        number = float(measure.compute(run, node))
        if not math.isnan(number):
            return _QuantityValue(number, _format_measure(run, measure.kind, number))
    return _QuantityValue(math.nan, "–")


def _format_measure(run: Run, kind: MeasureKind, number: float) -> str:
    if kind == "score":
        return format_score(run, number)
    if kind == "fraction":
        return f"{number:.0%}"
    return f"{number:,.0f}" if kind == "count" or number >= 100 else f"{number:.3g}"
