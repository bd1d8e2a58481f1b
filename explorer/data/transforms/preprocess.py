"""The preprocessing pipeline, from a `Dataset` and a `RunSpec` to a `PreprocessedDataset`."""

from dataclasses import fields, replace

import numpy as np

from explorer.config import RunSpec
from explorer.config.tasks import get_metric_name
from explorer.data.dataset import TEST, Dataset, create_empty_edge_index
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.transforms.diffusion_features import compute_diffusion_features
from explorer.data.transforms.direction import drop_unsupported_direction
from explorer.data.transforms.edge_split import hold_out_edges
from explorer.data.transforms.knn import build_knn_edges
from explorer.data.transforms.node_split import draw_split
from explorer.data.transforms.noise import add_noise_columns, perturb_edges, rewire_dataset
from explorer.data.transforms.scaling import FeatureScaler


def preprocess_dataset(dataset: Dataset, spec: RunSpec) -> PreprocessedDataset:
    """Apply the data settings of `spec`. The result is a deterministic function of the arguments."""
    # One random stream per step, so that changing one setting leaves the other steps' draws unchanged.
    split_rng, label_rng, column_rng, edge_rng, pair_rng = np.random.default_rng(spec.seed).spawn(5)
    if dataset.generator:
        dataset = dataset.generator(*(spec.values[key] for key in dataset.generator_parameters))
    dataset = drop_unsupported_direction(dataset, spec)
    if spec.get(RunSpec.shuffle_labels, False):
        labels = dataset.labels.copy()
        labels[dataset.labeled_mask] = label_rng.permutation(labels[dataset.labeled_mask])
        dataset = replace(dataset, labels=labels)

    data = _split_dataset(dataset, spec, split_rng)
    if noise_column_count := spec.get(RunSpec.noise_features, 0):
        data = add_noise_columns(data, noise_column_count, column_rng)
    data = _transform_edges(data, spec, edge_rng)
    if data.features.shape[1]:
        data = _keep_features(data) if spec.is_pretrained else _scale_features(data)
    if spec.has(RunSpec.knn):
        edge_index = build_knn_edges(data.features, spec.knn, data.inductive_mask)
        data = replace(data, edge_index=edge_index, noise_edge_mask=np.zeros(edge_index.shape[1], dtype=bool))
    if get_metric_name(spec.task, dataset.metadata) == "auc":
        data = hold_out_edges(data, pair_rng)  # before diffusion features, which would leak held-out edges
    return data if data.features.shape[1] else _add_diffusion_features(data)


def _split_dataset(dataset: Dataset, spec: RunSpec, rng: np.random.Generator) -> PreprocessedDataset:
    split = draw_split(dataset, spec, rng)
    test_indices = rng.permutation(np.flatnonzero(split == TEST))
    inductive_count = round(spec.get(RunSpec.inductive_fraction, 0.0) * len(test_indices))
    inductive_mask = np.zeros(dataset.num_nodes, dtype=bool)
    inductive_mask[test_indices[:inductive_count]] = True
    inherited_fields = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
    inherited_fields.update(split=split, source_tables=None)
    return PreprocessedDataset(
        **inherited_fields,
        inductive_mask=inductive_mask,
        noise_column_mask=np.zeros(len(dataset.columns), dtype=bool),
        noise_edge_mask=np.zeros(dataset.num_edges, dtype=bool),
    )


def _transform_edges(
    data: PreprocessedDataset, spec: RunSpec, rng: np.random.Generator
) -> PreprocessedDataset:
    if not spec.get(RunSpec.use_weights, False):
        data = replace(data, edge_weights=None)
    if not spec.get(RunSpec.use_graph, True):
        return replace(
            data,
            has_graph=False,
            directed=False,
            node_sides=None,
            edge_index=create_empty_edge_index(),
            noise_edge_mask=np.zeros(0, dtype=bool),
            edge_features=None,
        )
    if spec.get(RunSpec.rewire, False):
        data = rewire_dataset(data, rng)
    if spec.get(RunSpec.noise_edges, 0.0) or spec.get(RunSpec.missing_edges, 0.0):
        data = perturb_edges(data, spec.noise_edges, spec.missing_edges, rng)
    return data


def _scale_features(data: PreprocessedDataset) -> PreprocessedDataset:
    is_hidden = data.inductive_mask
    if data.is_fold:
        is_test = data.split == TEST
        is_hidden = is_test if data.node_graph_index is None else is_test[data.node_graph_index]
    visible_rows = np.flatnonzero(~is_hidden)
    scaler = FeatureScaler.fit(data.features[visible_rows], data.feature_column_index)
    return replace(
        data, features=scaler.transform(data.features), unscaled_features=data.features, scaler=scaler
    )


def _keep_features(data: PreprocessedDataset) -> PreprocessedDataset:
    """A trained model reads the features at the scale that it was trained on."""
    num_features = data.features.shape[1]
    scaler = FeatureScaler(np.zeros(num_features), np.ones(num_features))
    return replace(data, unscaled_features=data.features, scaler=scaler)


def _add_diffusion_features(data: PreprocessedDataset) -> PreprocessedDataset:
    training_data = data.mask_inductive_nodes()
    features = compute_diffusion_features(
        training_data.edge_index, data.num_nodes, training_data.edge_weights
    )
    names = [f"spectral {index + 1}" for index in range(features.shape[1])]
    return replace(
        data,
        features=features,
        unscaled_features=features,
        columns=names,
        feature_names=names,
        feature_column_index=np.arange(len(names)),
        noise_column_mask=np.zeros(len(names), dtype=bool),
    )
