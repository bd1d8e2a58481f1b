"""Runs the regularisation path over the epochs, and chooses the point whose selection the model uses.

The association tests shape the penalty. With many labels they have little influence. With few, the loss
alone would overfit, so the selection is also shrunk toward a prior from the tests.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.config.glgnn import SELECTION_EPOCH_FRACTION, has_many_labels
from explorer.models.base import Batch, ValidationSet
from explorer.models.glgnn.extensions.duplicates import compute_duplication
from explorer.models.glgnn.extensions.labeled_rows import (
    LabeledRows,
    gather_rows,
    get_even_indices,
    get_gathered_column_index,
)
from explorer.models.glgnn.extensions.path_validation import (
    MAX_REFERENCE_ROWS,
    MAX_VALIDATION_ROWS,
    PathValidation,
)
from explorer.models.glgnn.extensions.selection_path import NUM_REFERENCES, Penalty, SelectionPath
from explorer.models.glgnn.extensions.significance import AssociationTests
from explorer.models.glgnn.features import encode_labels
from explorer.models.graph import Features, Graph
from explorer.models.records import PathRecord

MAX_WARMUP_STEPS, MAX_RAMP_STEPS = 60, 140
ROWS_PER_STEP = 2000  # an epoch on this many rows costs about as much as a step
MIN_STEPS_PER_EPOCH = 2
MIN_WARMUP_STEPS, MIN_RAMP_STEPS = 30, 50
EVALUATION_INTERVAL = 4  # in steps; from this many kept columns down, every change is evaluated too:
MAX_FINE_PATH_COLUMNS = 30
MIN_REDUNDANCY_VALIDATION_ROWS = 30
DUPLICATE_PENALTY = 10.0
PSEUDO_LABEL_START_STEP = 16
PSEUDO_LABEL_FRACTION = 0.85  # of the warm-up; the rest lets the selection converge under the final tests


@dataclass(frozen=True)
class _Regime:
    warmup_fraction: float  # of the selection epochs
    irrelevance_penalty: float  # κ × the number of labels, for a column that is not significant
    prior_strength: float  # γ × the number of labels


_MANY_LABELS = _Regime(warmup_fraction=0.3, irrelevance_penalty=0.1, prior_strength=0)
_FEW_LABELS = _Regime(warmup_fraction=0.9, irrelevance_penalty=10, prior_strength=20)


@dataclass(frozen=True)
class _PathData:
    train: LabeledRows
    references: LabeledRows  # a dense sample of `train`
    duplication_sample: Tensor  # a smaller sample's features, on which columns are compared
    validation: LabeledRows
    validation_set: ValidationSet  # of the same rows as `validation`


class FeatureSelector(nn.Module):
    chosen_selection: Tensor  # [M, num_columns]: the point of the path that has been chosen so far
    chosen_step: Tensor  # its `ramp_step`
    prior: Tensor  # [M, num_columns]
    has_many_labels: Tensor
    num_validation_rows: Tensor

    def __init__(
        self,
        graph: Graph,
        out_channels: int,
        spec: RunSpec,
        initial_selection: Tensor,
        force_in_mask: Tensor,
        force_out_mask: Tensor,
    ) -> None:
        super().__init__()
        self.graph, self.out_channels, self.spec = graph, out_channels, spec
        self.force_in_mask = force_in_mask
        self.num_epochs = max(1, int(SELECTION_EPOCH_FRACTION * spec.epochs))
        self.max_sparsity = None if spec.sparsity == "auto" else float(spec.sparsity)
        self.tests = AssociationTests(graph, spec, initial_selection, force_in_mask, force_out_mask)
        num_steps = max(MIN_STEPS_PER_EPOCH, graph.num_nodes // ROWS_PER_STEP) * self.num_epochs
        self.path = SelectionPath(
            initial_selection * ~force_out_mask,
            get_gathered_column_index(graph),
            out_channels,
            spec.selection_lr,
            num_warmup_steps=min(max(num_steps, MIN_WARMUP_STEPS), MAX_WARMUP_STEPS),
            num_ramp_steps=min(max(num_steps - MAX_WARMUP_STEPS, MIN_RAMP_STEPS), MAX_RAMP_STEPS),
        )
        self.validation = PathValidation(self.path.num_ramp_steps)
        self.register_buffer("chosen_selection", self.path.selection.detach().clone())
        self.register_buffer("chosen_step", torch.tensor(-1))
        self.register_buffer("prior", torch.zeros_like(initial_selection))
        self.register_buffer("has_many_labels", torch.tensor(False))
        self.register_buffer("num_validation_rows", torch.tensor(0))
        self._path_data: _PathData | None = None

    @property
    def allows_redundancy(self) -> bool:
        """Whether there are enough labels to show that an associated column can be dropped at no cost."""
        return bool(self.has_many_labels and self.num_validation_rows >= MIN_REDUNDANCY_VALIDATION_ROWS)

    @property
    def _regime(self) -> _Regime:
        return _MANY_LABELS if self.has_many_labels else _FEW_LABELS

    def initialize_tests(self, batch: Batch, validation_set: ValidationSet) -> None:
        """Test the columns against the training labels, before the first epoch."""
        num_classes = self.out_channels if self.out_channels > 1 else 0
        self.has_many_labels.fill_(has_many_labels(len(batch.rows), self.graph.num_nodes, num_classes))
        self.num_validation_rows.fill_(len(validation_set.rows))
        self.tests.screen_columns(batch.rows.numpy(), encode_labels(batch.labels, self.out_channels).numpy())
        self.update_tests(None, len(batch.rows))
        if self.spec.selection_lr:
            self.chosen_selection.mul_(self.tests.varying_mask | self.force_in_mask)

    def needs_pseudo_labels(self, epoch: int, num_labels: int) -> bool:
        """Whether to repeat the tests with pseudo-labels: if labels are few, or fewer than columns."""
        lacks_power = not self.has_many_labels or num_labels < len(self.graph.columns)
        last_epoch = PSEUDO_LABEL_FRACTION * self._regime.warmup_fraction * self.num_epochs
        # While the model still uses the noise columns, a correlated block of them would confirm itself.
        has_dropped_noise = (
            bool(self.path.step >= PSEUDO_LABEL_START_STEP) or not self.tests.has_significant_column
        )
        return self.spec.use_pseudo_labels and lacks_power and has_dropped_noise and epoch < last_epoch

    def update_tests(self, pseudo_labels: np.ndarray | None, num_labels: int) -> None:
        prior = self.tests.compute_prior(pseudo_labels, num_labels, is_adaptive=not self.has_many_labels)
        self.prior.copy_(prior / prior.amax(1, keepdim=True).clamp(min=1e-6))

    def train_epoch(
        self,
        epoch: int,
        x: Features,
        batch: Batch,
        validation_set: ValidationSet,
        generator: np.random.Generator,
    ) -> None:
        """Take the steps of the path that are due by the end of `epoch`."""
        path, last_step = self.path, self._get_last_step(epoch)
        if not self.spec.selection_lr or path.step >= last_step:
            return
        data = self._path_data = self._path_data or self._gather_path_data(x, batch, validation_set)
        penalty, min_kept = self._build_penalty(data), max(1, int(self.force_in_mask.sum()))
        # A separate stream: dropout's draws depend on the point in use, and the path must not.
        (path_generator,) = generator.spawn(1)
        while path.step < last_step and (path.ramp_step < 0 or path.num_kept > min_kept):
            previous_num_kept = path.num_kept
            path.take_step(data.train, penalty, path_generator)
            has_changed = path.num_kept != previous_num_kept and path.num_kept <= MAX_FINE_PATH_COLUMNS
            is_due = path.ramp_step >= 0 and (has_changed or path.ramp_step % EVALUATION_INTERVAL == 0)
            if self._should_choose_point(is_due and self._validate_point(data)):
                self._choose_point()

    def get_path_record(self) -> PathRecord:
        return self.validation.get_record(int(self.chosen_step), self.allows_redundancy)

    def _get_last_step(self, epoch: int) -> int:
        path, progress = self.path, epoch / self.num_epochs
        steps = 0, path.num_warmup_steps, path.num_warmup_steps + path.num_ramp_steps
        return int(np.interp(progress, (0, self._regime.warmup_fraction, 1), steps))

    def _gather_path_data(self, x: Features, batch: Batch, validation_set: ValidationSet) -> _PathData:
        subset = validation_set.take_rows(get_even_indices(len(validation_set.rows), MAX_VALIDATION_ROWS))
        train, validation = (
            gather_rows(
                self.graph, x, split.rows, encode_labels(split.labels, self.out_channels), split.weights
            )
            for split in (batch, subset)
        )
        return _PathData(
            train,
            train.take_evenly(MAX_REFERENCE_ROWS),
            torch.from_numpy(train.take_evenly(NUM_REFERENCES).x),
            validation.take_evenly(MAX_VALIDATION_ROWS),
            subset,
        )

    def _build_penalty(self, data: _PathData) -> Penalty:
        train, tests, regime = data.train, self.tests, self._regime
        # If no column is significant, the tests say nothing, and the loss alone decides.
        test_weight = tests.has_significant_column / len(train)
        # An adaptive lasso: a column's penalty is up to eleven times larger without evidence of association.
        adaptive_weights = (1 + 3 / (tests.log_p_values + 0.3)) / min(len(tests.log_p_values), 20)
        x, column_weights = data.duplication_sample, self.path.selection.amax(0)
        duplication = compute_duplication(x, self.graph.feature_column_index, column_weights)
        drops_noise_first = self._may_hold_overfitted_noise(self.path.selection, len(train))
        return Penalty(
            adaptive_weights=adaptive_weights * (1 + DUPLICATE_PENALTY * duplication),
            irrelevance_weights=regime.irrelevance_penalty * test_weight * ~tests.associated_mask,
            prior=self.prior,
            prior_strength=regime.prior_strength * test_weight,
            associated_mask=tests.associated_mask,
            protected_mask=self.force_in_mask | (tests.associated_mask & drops_noise_first),
            allowed_mask=tests.varying_mask,
        )

    def _may_hold_overfitted_noise(self, selection: Tensor, num_labels: int) -> bool:
        """Whether `selection` keeps a column that is not significant, among more columns than labels.

        Some noise always fits such a table. So the path drops these columns first, and the validation rows
        must show clearly that one is needed.
        """
        unsupported_mask = selection.any(0) & ~self.tests.associated_mask & ~self.force_in_mask
        return len(unsupported_mask) > num_labels and bool(unsupported_mask.any())

    def _validate_point(self, data: _PathData) -> bool:
        """Score the current point, and return whether the validation rows support choosing it."""
        if not len(data.validation):
            return False
        has_significant_column = self.tests.has_significant_column
        is_equivalent = self.validation.evaluate_point(
            self.path,
            data.references,
            data.train.mean_target,
            data.validation,
            data.validation_set.score_predictions,
            # Without a significant column, the validation rows are the only evidence of any signal.
            min_gain_standard_errors=1.0 if has_significant_column else 2.5,
            is_lenient=self._may_hold_overfitted_noise(self.chosen_selection, len(data.train)),
        )
        return is_equivalent and (self.allows_redundancy or not has_significant_column)

    def _should_choose_point(self, is_validated: bool) -> bool:
        path, max_features = self.path, self.spec.max_features
        if path.ramp_step <= 0:  # no associated column has been dropped yet
            is_required = path.ramp_step == 0 and bool(max_features or self.max_sparsity)
            return self.tests.has_significant_column or is_validated or is_required
        if max_features and path.num_kept >= max_features:
            return True
        if self.max_sparsity is not None:
            return path.sparsity <= self.max_sparsity
        return is_validated and not max_features

    def _choose_point(self) -> None:
        path, max_features = self.path, self.spec.max_features
        self.chosen_selection.copy_(path.selection)
        self.chosen_step.fill_(path.ramp_step)
        if max_features and path.ramp_step >= 0:
            priorities = path.selection.amax(0) + self.force_in_mask
            self.chosen_selection[:, priorities.argsort(descending=True, stable=True)[max_features:]] = 0
