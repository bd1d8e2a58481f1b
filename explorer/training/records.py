"""The results of training, as NumPy arrays that the server can hold without importing torch."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explorer.config import InputError, RunError
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.records import ModelRecord
from explorer.training.classification_metrics import DecisionThreshold, predict_classes

type Weights = dict[str, np.ndarray]  # a model's state dict


class EpochScores(NamedTuple):
    """One epoch's scores and losses, all computed in evaluation mode."""

    train: float
    train_loss: float
    validation: float
    validation_loss: float
    test: float


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The model and its outputs after one epoch."""

    epoch: int
    weights: Weights
    outputs: np.ndarray  # class probabilities, regression outputs or embeddings; one row per node or graph
    hidden_2d: np.ndarray  # [rows, 2]: the first two principal components of the last hidden layer
    record: ModelRecord | None  # model-specific arrays, from `Model.get_record`
    threshold: DecisionThreshold | None = None  # chosen on validation rows; None for the most probable class

    @property
    def predicted_classes(self) -> np.ndarray:
        return predict_classes(self.outputs, self.threshold)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each row's predicted class."""
        return self.outputs[np.arange(len(self.outputs)), self.predicted_classes]

    @property
    def nbytes(self) -> int:
        arrays = (*self.weights.values(), self.outputs, self.hidden_2d)
        return sum(array.nbytes for array in arrays) + (self.record.nbytes if self.record else 0)


@dataclass
class TrainingChunk:
    """The results of consecutive epochs of one run."""

    state: bytes | None = None  # the checkpoint to resume from; None if the run has ended
    scores: list[EpochScores] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    best_epoch: int = 0
    seconds: float = 0
    data: PreprocessedDataset | None = None  # only in the first chunk
    error: InputError | RunError | None = None
