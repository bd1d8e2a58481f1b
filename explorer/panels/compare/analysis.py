"""Graph ablation: one model on the input graph, against controls that lack that graph."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from explorer.analysis.paired_comparison import PairedDifference, compute_paired_difference
from explorer.config import MODELS, InputError, RunSpec, SettingValue
from explorer.config.registry import FIXED_GRAPH_BASELINE, LEARNED_GRAPH_BASELINE, NO_GRAPH_BASELINE
from explorer.config.run_spec import get_transferable_settings
from explorer.data.dataset import Dataset
from explorer.execution.grid import RunResults, SweepConfiguration, order_specs_by_seed

# The ablation sets these itself, whatever the sidebar says.
_CONTROLLED_SETTING_KEYS = (RunSpec.rewire.key, RunSpec.use_graph.key, RunSpec.inductive_fraction.key)


class AblationCondition(NamedTuple):
    graph_description: str  # follows the model's label, as in "GCN on the real graph"
    configuration: SweepConfiguration
    is_control: bool = False  # the graph helps only if the treatment beats every control

    @property
    def name(self) -> str:
        return f"{MODELS[self.configuration.model].short_label} {self.graph_description}"


class GraphAblation:
    """The conditions of an ablation. A seed draws the same split in all of them, so scores are paired."""

    def __init__(self, dataset: Dataset, spec: RunSpec, seeds: range) -> None:
        self.conditions = list(_generate_conditions(dataset, spec, seeds))
        self.treatment, *self.alternatives = self.conditions
        self.controls = [condition for condition in self.alternatives if condition.is_control]
        # The runs that the conclusion depends on train first.
        self._required_specs = order_specs_by_seed(
            condition.configuration for condition in (self.treatment, *self.controls)
        )
        self.specs = self._required_specs + order_specs_by_seed(
            condition.configuration for condition in self.alternatives if not condition.is_control
        )

    def compute_difference(self, alternative: AblationCondition, results: RunResults) -> PairedDifference:
        """Return the treatment's test score minus that of `alternative`, paired by seed."""

        def get_test_scores(condition: AblationCondition) -> list[float | None]:
            scores = condition.configuration.get_scores(results, "test")
            return [scores.get(spec) for spec in condition.configuration.specs]

        return compute_paired_difference(get_test_scores(self.treatment), get_test_scores(alternative))

    def find_strongest_control(
        self, results: RunResults
    ) -> tuple[AblationCondition, PairedDifference] | None:
        """Return the control that is least favourable to the treatment, with their difference.

        Return None until every seed has finished, because interim tests would inflate false positives.
        """
        if not all(spec in results for spec in self._required_specs):
            return None
        comparisons = [(control, self.compute_difference(control, results)) for control in self.controls]
        return min(comparisons, key=lambda comparison: (comparison[1].sign, comparison[1].mean))


def _generate_conditions(dataset: Dataset, spec: RunSpec, seeds: range) -> Iterator[AblationCondition]:
    """Yield the treatment first, then the alternatives."""
    metadata = dataset.metadata
    model = spec.model if spec.model_info.uses_graph else FIXED_GRAPH_BASELINE
    learns_graph = MODELS[model].learns_graph

    def create_condition(
        model_key: str, description: str, *, is_control: bool = False, **graph_settings: SettingValue
    ) -> AblationCondition:
        transferable = get_transferable_settings(metadata, spec, model_key)
        settings = {key: value for key, value in transferable.items() if key not in _CONTROLLED_SETTING_KEYS}
        configuration = SweepConfiguration.from_settings(
            dataset, model_key, spec.task, seeds, settings | graph_settings
        )
        return AblationCondition(description, configuration, is_control)

    if metadata.has_graph:
        yield create_condition(model, "on the real graph")
        yield create_condition(model, "on the rewired graph", is_control=True, rewire=True)
    if metadata.num_features:
        yield create_condition(model, f"on a {'learned' if learns_graph else 'kNN'} graph", use_graph=False)
        yield create_condition(NO_GRAPH_BASELINE, "with no graph", is_control=True)
    else:
        # A featureless graph's features are derived from its edges, so the MLP is not a graph-free control.
        yield create_condition(NO_GRAPH_BASELINE, "on features derived from the graph")
    if not learns_graph:
        description = "on the real and learned graphs" if metadata.has_graph else "on a learned graph"
        with suppress(InputError):  # the data set exceeds this model's size limit
            yield create_condition(LEARNED_GRAPH_BASELINE, description)
