"""The interface between the training loop and a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from explorer.config import RunSpec
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.base import Batch, ValidationSet
from explorer.training.classification_metrics import DecisionThreshold


class Task(ABC):
    out_channels: int  # the model's output width per node or graph
    uses_threshold = False
    threshold: DecisionThreshold | None = None  # set by `fit_threshold`; applies to all later scores

    def __init__(self, data: PreprocessedDataset, spec: RunSpec) -> None:
        self.data, self.spec = data, spec

    @abstractmethod
    def generate_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield one epoch's batches."""

    @abstractmethod
    def evaluate_split(self, outputs: Tensor, split: int) -> tuple[float, float]:
        """Return the score (higher is better) and the loss on `split`. Both are NaN if it is empty."""

    def score_split(self, outputs: Tensor, split: int) -> float:
        """Return the score alone."""
        return self.evaluate_split(outputs, split)[0]

    def fit_threshold(self, outputs: Tensor) -> None:
        """Choose `threshold` from the validation rows of `outputs`, if the task uses one."""
        self.threshold = None

    def get_validation_set(self) -> ValidationSet | None:
        """Return the labelled validation rows, if the task trains on labels."""
        return None

    def postprocess(self, outputs: Tensor) -> np.ndarray:
        """Convert raw model outputs to what the user sees, such as logits to probabilities."""
        return outputs.numpy()

    def sample_batch_indices(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Partition `range(count)` into shuffled batches, or into one if the model has no batch size."""
        batch_size = self.spec.get(RunSpec.batch_size, count)
        if batch_size >= count:
            return [np.arange(count)]
        return np.split(rng.permutation(count), range(batch_size, count, batch_size))
