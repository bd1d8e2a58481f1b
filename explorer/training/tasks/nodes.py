"""Supervised tasks: classification and regression."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from explorer.config import InputError, RunSpec
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.base import Batch, ValidationSet
from explorer.training.classification_metrics import (
    DecisionThreshold,
    Evaluation,
    Scorer,
    compute_class_weights,
)
from explorer.training.metrics import compute_accuracy, compute_r2
from explorer.training.tasks.base import Task
from explorer.training.threshold import choose_threshold

_MIN_TRANSPOSED_ROWS = 300


class SupervisedTask(Task):
    def __init__(self, data: PreprocessedDataset, spec: RunSpec) -> None:
        super().__init__(data, spec)
        # Both lists are indexed by split.
        self.rows = [torch.from_numpy(data.get_split_indices(split)) for split in (TRAIN, VALIDATION, TEST)]
        if not len(self.rows[TRAIN]):
            raise InputError("The training split has no labelled row, so there is nothing to learn from.")
        self.labels = [self.encode_labels(data.labels[rows.numpy()]) for rows in self.rows]

    @abstractmethod
    def encode_labels(self, labels: np.ndarray) -> Tensor: ...

    @abstractmethod
    def compute_loss(self, outputs: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def compute_score(self, outputs: np.ndarray, labels: np.ndarray) -> float: ...

    def get_row_weights(self, labels: Tensor) -> Tensor | None:
        """Return each row's weight in the loss, with mean 1, or None for equal weights."""
        return None

    def generate_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        batches = self.sample_batch_indices(len(self.rows[TRAIN]), rng)
        return iter([self._full_batch]) if len(batches) == 1 else map(self._build_batch, batches)

    @cached_property
    def _full_batch(self) -> Batch:
        return self._build_batch(np.arange(len(self.rows[TRAIN])))

    def _build_batch(self, indices: np.ndarray) -> Batch:
        labels = self.labels[TRAIN][indices]
        compute_loss = partial(self.compute_loss, labels=labels)
        return Batch(self.rows[TRAIN][indices], compute_loss, labels, self.get_row_weights(labels))

    def get_validation_set(self) -> ValidationSet:
        return ValidationSet(self.rows[VALIDATION], self.labels[VALIDATION], self.compute_score)

    def evaluate_split(self, outputs: Tensor, split: int) -> tuple[float, float]:
        if not len(self.rows[split]):
            return math.nan, math.nan
        loss = self.compute_loss(outputs.index_select(0, self.rows[split]), self.labels[split])
        return self.score_split(outputs, split), loss.item()

    def score_split(self, outputs: Tensor, split: int) -> float:
        rows, labels = self.rows[split].numpy(), self.labels[split].numpy()
        return self.compute_score(outputs.numpy().take(rows, axis=0), labels) if len(rows) else math.nan


class Classification(SupervisedTask):
    """Cross-entropy loss, optionally with balanced class weights; scored by the `metric` setting."""

    def __init__(self, data: PreprocessedDataset, spec: RunSpec) -> None:
        self.out_channels = len(data.classes)
        super().__init__(data, spec)
        self.scorer = Scorer.from_data(data, spec.metric)
        evaluation = Evaluation.from_spec(spec)
        self.uses_threshold = evaluation.uses_threshold(self.out_channels)
        self.class_weights: Tensor | None = None
        if evaluation.is_weighted:
            weights = compute_class_weights(self.labels[TRAIN].numpy(), self.out_channels)
            self.class_weights = torch.tensor(weights, dtype=torch.float32)

    def get_row_weights(self, labels: Tensor) -> Tensor | None:
        if self.class_weights is None:
            return None
        weights = self.class_weights[labels]
        return weights / weights.mean()

    def get_validation_set(self) -> ValidationSet:
        # A model scores its own predictors on this set, and `threshold` does not apply to those.
        compute_score = partial(self._score_logits, threshold=None)
        labels = self.labels[VALIDATION]
        return ValidationSet(self.rows[VALIDATION], labels, compute_score, self.get_row_weights(labels))

    def fit_threshold(self, outputs: Tensor) -> None:
        if self.uses_threshold:
            probabilities = self.postprocess(outputs.index_select(0, self.rows[VALIDATION]))
            self.threshold = choose_threshold(self.scorer, probabilities, self.labels[VALIDATION].numpy())

    def encode_labels(self, labels: np.ndarray) -> Tensor:
        return torch.from_numpy(labels)

    def compute_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if len(labels) < _MIN_TRANSPOSED_ROWS:
            return cross_entropy(outputs, labels, self.class_weights)
        # In the layout [1, classes, rows] torch vectorises over the rows, which is faster for few classes.
        return cross_entropy(outputs.T[None], labels[None], self.class_weights)

    def compute_score(self, outputs: np.ndarray, labels: np.ndarray) -> float:
        return self._score_logits(outputs, labels, self.threshold)

    def _score_logits(
        self, logits: np.ndarray, labels: np.ndarray, threshold: DecisionThreshold | None
    ) -> float:
        if self.scorer.metric == "accuracy" and threshold is None:  # needs no softmax
            return compute_accuracy(logits.argmax(axis=1), labels)
        return self.scorer.compute_score(self.postprocess(torch.from_numpy(logits)), labels, threshold)

    def postprocess(self, outputs: Tensor) -> np.ndarray:
        return outputs.T.softmax(0).T.contiguous().numpy()


class Regression(SupervisedTask):
    """Mean squared error on the label, standardised with training statistics only; scored by R²."""

    out_channels = 1

    def __init__(self, data: PreprocessedDataset, spec: RunSpec) -> None:
        train_labels = data.labels[data.get_split_indices(TRAIN)]
        self.label_mean, self.label_scale = 0.0, 1.0
        if len(train_labels):  # otherwise the base class raises InputError
            self.label_mean, self.label_scale = float(train_labels.mean()), float(train_labels.std()) or 1.0
        super().__init__(data, spec)

    def encode_labels(self, labels: np.ndarray) -> Tensor:
        return torch.tensor((labels - self.label_mean) / self.label_scale, dtype=torch.float32)

    def compute_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return mse_loss(outputs[:, 0], labels)

    def compute_score(self, outputs: np.ndarray, labels: np.ndarray) -> float:
        return compute_r2(outputs[:, 0], labels)

    def postprocess(self, outputs: Tensor) -> np.ndarray:
        return outputs.numpy().astype(np.float64) * self.label_scale + self.label_mean
