"""A trained model with everything that inference needs: preprocessor, weights and reference rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.config import InputError, RunSpec
from explorer.config.data_settings import DATA_SETTINGS
from explorer.config.formatting import format_count
from explorer.data.dataset import TRAIN
from explorer.data.messages import Message
from explorer.data.new_graphs import NewGraphs, read_new_graphs
from explorer.data.new_rows import NewRows, Preprocessor, read_new_rows
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers.edge_list import get_attribute_columns
from explorer.data.readers.encoding import ColumnEncoding
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.values import find_decimal_marks
from explorer.storage.archive import pack_archive, unpack_archive
from explorer.storage.inference_data import erase_columns, select_inference_data
from explorer.storage.schema import SAVED_MODEL_FIELDS, decode_weights, encode_weights
from explorer.storage.settings import get_settings_version, migrate_settings
from explorer.training.classification_metrics import DecisionThreshold
from explorer.training.records import Snapshot, Weights
from explorer.training.run import Run, get_column_weights

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.models.base import Model
    from explorer.models.graph import Graph

MODEL_FILE = "model.safetensors"
MAX_MODEL_BYTES = 1_000_000_000


@dataclass(frozen=True, eq=False)
class SavedModel:
    spec: RunSpec
    weights: Weights  # under their stored names
    data: PreprocessedDataset  # the reference rows or graph
    preprocessor: Preprocessor
    label_mean: float = 0.0  # of a regression's training labels
    label_scale: float = 1.0
    stored_threshold: tuple[int, float] | None = None  # the fields of a `DecisionThreshold`

    @property
    def threshold(self) -> DecisionThreshold | None:
        return DecisionThreshold(*self.stored_threshold) if self.stored_threshold else None

    @classmethod
    def from_run(cls, run: Run, snapshot: Snapshot) -> SavedModel:
        spec, data = run.spec, run.data
        if not spec.task_info.predicts_labels:
            raise InputError("Only a model that predicts a label for each row, node or graph can be saved.")
        if spec.is_pretrained:
            raise InputError("A wrapped model cannot be saved or predict new rows. Use the module itself.")
        needs_training_rows = spec.model_info.uses_graph and not spec.task_info.is_graph_level
        reference = select_inference_data(data, needs_training_rows=needs_training_rows)
        if spec.task_info.is_graph_level:  # Of the source, only the encoder is kept.
            encoder = (source := run.dataset.source_tables) and source.collection_encoder
            source_tables = SourceTables(None, None, ReaderOptions(), collection_encoder=encoder)
            reference = replace(reference, source_tables=source_tables)
        preprocessor = _build_preprocessor(run)
        if (column_weights := get_column_weights(snapshot)) is not None:
            reference, preprocessor = erase_columns(reference, preprocessor, column_weights == 0)
        # A tuple-valued setting lists columns, and must not reveal the name of a dropped one.
        stored_names = dict(zip(data.columns, reference.columns, strict=True))
        settings = tuple(
            (
                key,
                tuple(stored_names.get(item, item) for item in value) if isinstance(value, tuple) else value,
            )
            for key, value in spec.settings
        )
        labels = np.zeros(1) if data.classes else data.labels[data.get_split_indices(TRAIN)]
        return cls(
            replace(spec, data_fingerprint="", settings=settings),
            encode_weights(spec.model, snapshot.weights),
            reference,
            preprocessor,
            float(labels.mean()),
            float(labels.std()) or 1.0,
            snapshot.threshold and (snapshot.threshold.positive_class, snapshot.threshold.probability),
        )

    @classmethod
    def from_bytes(cls, name: str, packed: bytes) -> SavedModel:
        def build_saved_model(settings_version: int, **content: Any) -> SavedModel:
            saved_model = cls(**{SAVED_MODEL_FIELDS[key]: value for key, value in content.items()})
            return replace(saved_model, spec=_migrate_spec(saved_model, settings_version))

        return unpack_archive("model", name, packed, build_saved_model)

    def to_bytes(self) -> bytes:
        if self.spec.model_info.is_user_code:
            raise InputError(f"{self.spec.model_info.label} cannot be saved: a model file never holds code.")
        content = {name: getattr(self, attribute) for name, attribute in SAVED_MODEL_FIELDS.items()}
        return pack_archive("model", content | {"settings_version": get_settings_version()})

    def describe_contents(self) -> str:
        """Return one sentence that states which training data a newly saved file holds."""
        data = self.data
        prefix = "The model holds weights, settings and the used columns' names, categories and statistics"
        if not data.num_nodes:
            return f"{prefix}, but no training {'graphs' if self.spec.task_info.is_graph_level else 'rows'}."
        columns = " in the kept columns" if self.preprocessor.dropped_columns else ""
        rows = format_count(data.num_nodes, data.node_noun)
        has_labels = self.spec.get(RunSpec.use_label_vote, False)
        if not data.has_graph:
            omitted = (
                "with the training labels but without ids or names"
                if has_labels
                else "without their ids, names or labels"
            )
            return f"{prefix}, and the values of {rows}{columns}, {omitted}."
        omitted = "with the training labels but without names" if has_labels else "without names or labels"
        edges = f" and {format_count(data.num_edges, 'edge')}" if data.num_edges else ""
        return f"{prefix}, and the ids and features{columns} of {rows}{edges}, {omitted}."

    def read_new_rows(self, source: Any, edges: Any, options: ReaderOptions) -> NewRows | NewGraphs:
        """Read inference input, with a message if the model ignores or lacks edges for its new nodes."""
        if self.spec.task_info.is_graph_level:
            return read_new_graphs(
                source, edges, options, self.data, self.data.source_tables.collection_encoder
            )
        new_rows = read_new_rows(source, edges, options, self.data, self.preprocessor)
        new_indices = new_rows.node_indices[new_rows.node_indices >= self.data.num_nodes]
        model_info = self.spec.model_info
        if not (self.data.has_graph and model_info.uses_graph and len(new_indices)):
            return new_rows
        if model_info.learns_graph:
            text = f"{model_info.label} links a new node to nodes with similar features, not along new edges."
            new_rows.messages.append(Message(text))
        elif isolated_count := len(np.setdiff1d(new_indices, new_rows.edge_index)):
            text = f"no edge reaches {format_count(isolated_count, 'new node')}."
            new_rows.messages.append(Message(text, "warning", option="edges", hint="adds edges"))
        return new_rows


def predict_new_rows(saved_model: SavedModel, new_rows: NewRows | NewGraphs) -> np.ndarray:
    """Return class probabilities [num_rows, num_classes], or regression predictions in the label's units.

    A row without a valid graph gets NaN. This imports torch, so the server runs it on the worker pool.
    """
    import torch

    from explorer.training.context import build_graph, use_single_thread

    with use_single_thread(), torch.no_grad():
        if isinstance(new_rows, NewGraphs):
            graph = build_graph(new_rows.graphs)
            graph_outputs = _load_model(saved_model, graph)(graph)
            outputs = torch.full((len(new_rows.ids), graph_outputs.shape[1]), torch.nan)
            outputs[torch.from_numpy(new_rows.is_valid)] = graph_outputs
        else:
            graph = build_graph(saved_model.data)
            node_outputs = _compute_outputs(_load_model(saved_model, graph), graph, saved_model, new_rows)
            outputs = node_outputs[torch.from_numpy(new_rows.node_indices)]
        if saved_model.data.classes:
            return outputs.softmax(1).numpy()
        return outputs.numpy().astype(np.float64) * saved_model.label_scale + saved_model.label_mean


def _load_model(saved_model: SavedModel, graph: Graph) -> Model:
    import torch

    from explorer.training.context import build_model

    spec = saved_model.spec
    model = build_model(graph, len(saved_model.data.classes) or 1, spec)
    weights = decode_weights(spec.model, saved_model.weights)
    state_dict = {key: torch.tensor(array) for key, array in weights.items()}
    try:
        # Training-only buffers are not stored, and keep their initial values.
        missing_keys, unexpected_keys = model.load_state_dict(state_dict, strict=False)
        is_valid = not unexpected_keys and not encode_weights(spec.model, dict.fromkeys(missing_keys))
    except RuntimeError:  # a shape mismatch
        is_valid = False
    if not is_valid:
        raise InputError("The saved model's weights do not match its settings: the file is damaged.")
    return model


def _compute_outputs(model: Model, graph: Graph, saved_model: SavedModel, new_rows: NewRows) -> Tensor:
    """Return the outputs for the reference rows of `graph`, followed by those for `new_rows.features`."""
    import torch

    from explorer.models.graph import to_features
    from explorer.training.context import build_graph

    reference, spec = saved_model.data, saved_model.spec
    reference_count = reference.num_nodes
    predict_new = getattr(model, "predict_new", None)  # defined by a model that connects new rows itself
    if predict_new is None and (reference.has_graph or not reference_count):
        return model(build_graph(new_rows.append_to_graph(reference)))

    blocks = [model(graph)]
    k = spec.get(RunSpec.knn, 0)
    if not new_rows.features.shape[0]:
        return blocks[0]
    if predict_new is not None:
        blocks.append(predict_new(graph, to_features(new_rows.features)))
    elif spec.model_info.has_global_state:
        # The global state aggregates over all rows, so each new row needs a separate forward pass.
        for data in new_rows.append_each_with_knn(reference, k):
            blocks.append(model(build_graph(data))[reference_count:])
    else:
        # New rows receive messages but send none, so that their predictions are independent.
        extended_graph = build_graph(new_rows.append_with_knn(reference, k))
        edge_index = extended_graph.edge_index[:, extended_graph.edge_index[0] < reference_count]
        blocks.append(model(replace(extended_graph, edge_index=edge_index))[reference_count:])
    return torch.cat(blocks)


def _migrate_spec(saved_model: SavedModel, settings_version: int) -> RunSpec:
    """Migrate and validate the stored settings. A setting that is newer than the file takes its default."""
    spec, data = saved_model.spec, saved_model.data
    if not spec.task_info.predicts_labels or not isinstance(data, PreprocessedDataset):
        raise ValueError(f"A saved model cannot have task={spec.task!r} and data={data!r}.")
    settings = migrate_settings(spec.model, spec.task, spec.values, settings_version)
    # Data settings were applied before saving. Only `knn` is read again, to connect new rows.
    inference_settings = {
        key: value for key, value in settings.items() if key not in DATA_SETTINGS or key == RunSpec.knn.key
    }
    # No labels are stored, but the task's validation requires some.
    metadata = replace(data.metadata, num_labeled=max(data.num_nodes, 100))
    if spec.task_info.is_graph_level:
        count = metadata.num_labeled
        metadata = replace(metadata, has_graph=True, num_nodes=count, num_graphs=count)
    validated = RunSpec.create(
        spec.data_fingerprint,
        metadata,
        spec.model,
        spec.task,
        spec.seed,
        inference_settings,
        strict=False,
        is_training=False,
    )
    return replace(spec, settings=tuple((validated.values | settings).items()))


def _build_preprocessor(run: Run) -> Preprocessor:
    source = run.dataset.source_tables
    if run.spec.task_info.is_graph_level:
        return Preprocessor(())  # The `CollectionEncoder` takes its role.
    if not source:
        return Preprocessor(_create_numeric_encodings(run.data, len(run.dataset.columns)))
    preprocessor = Preprocessor(
        source.encodings,
        source.roles.get_column("id"),
        source.weight_scale,
        name_column=source.roles.get_column("name"),
    )
    if source.edges is None:
        return preprocessor
    marks = {
        mark
        for name in get_attribute_columns(source.edges)
        for mark in find_decimal_marks(source.edges.columns[name])
    }
    decimal = source.options.decimal or (marks.pop() if len(marks) == 1 else "")
    return replace(
        preprocessor,
        weight_column=source.options.weight,
        weight_decimal=decimal,
        id_prefixes=source.id_prefixes,
    )


def _create_numeric_encodings(data: PreprocessedDataset, column_count: int) -> tuple[ColumnEncoding, ...]:
    """Return mean-imputing encodings for the first `column_count` columns of data without source tables."""
    if data.scaler is None:
        return ()
    return tuple(
        ColumnEncoding(data.columns[index], fill_value=float(data.scaler.mean[index]))
        for index in range(column_count)
    )
