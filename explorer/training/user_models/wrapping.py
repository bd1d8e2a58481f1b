"""Converts a trained module and its PyG `Data` to a finished run."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from explorer.config import InputError, ModelInfo
from explorer.config.registry import NODE_TASKS
from explorer.data.dataset import TRAIN, Dataset
from explorer.data.messages import Message
from explorer.data.readers import load_dataset, pyg
from explorer.models.pyg.adapter import compute_node_outputs
from explorer.models.pyg.hooks import disable_caches
from explorer.models.pyg.user_code import UserCode, UserModelFactory, compute_digest
from explorer.models.pyg.wrapped import TrainedModule
from explorer.models.seeding import seed_torch
from explorer.training.run import Run, train_in_process
from explorer.training.user_models.registration import register_user_model

_MAX_SPARSE_DENSITY = 0.1
# Any other metric would tune a decision threshold, and so change the module's predicted classes.
_FIXED_SETTINGS = {"epochs": 0, "metric": "accuracy", "class_weight": "none"}


def wrap_module(module: nn.Module, data: Any, task: str | None, split_column: str | None) -> Run:
    """See `explorer.wrap_model`. Only a copy of `module` is called, on a copy of `data`."""
    _check_arguments(module, data, task)
    module = UserCode.from_object(module).load_object().cpu().eval()
    disable_caches(module)
    attributes = {key: _copy_value(value) for key, value in data.items()}
    if not attributes.keys() & {"edge_index", "adj_t", "adj"}:
        attributes["edge_index"] = torch.zeros((2, 0), dtype=torch.long)
    with torch.no_grad(), seed_torch(0):
        copies = {key: _copy_value(value) for key, value in attributes.items()}
        outputs = compute_node_outputs(module, copies, data.num_nodes).double()
    if not outputs.isfinite().all():
        raise InputError(f"{type(module).__name__}.forward returns NaN or infinity on this data.")
    labels = attributes["y"].double().numpy().ravel()
    task = task or _infer_task(labels, outputs.shape[1])
    dataset = _build_dataset(data, labels, task, outputs.shape[1], split_column)

    x, x_layout, x_remainder = attributes.get("x"), torch.strided, None
    if x is not None:
        x_layout, x = x.layout, x.to_dense()
        values = x.reshape(len(x), -1).double()
        remainder = values - values.float()
        attributes["x"], x_remainder = x[:0].clone(), remainder if remainder.any() else None
        dataset = _replace_features(dataset, values.float().numpy())
    edge_index, adjacency_values = pyg.read_edges(data)
    train_labels = dataset.labels[(dataset.split == TRAIN) & dataset.labeled_mask]
    is_regression = not dataset.classes and len(train_labels) > 0
    trained = TrainedModule(
        module=module,
        attributes=attributes,
        x_layout=x_layout,
        x_remainder=x_remainder,
        edge_index=torch.tensor(edge_index),
        adjacency_values=None if adjacency_values is None else torch.tensor(adjacency_values),
        is_probability=_is_probability(outputs),
        label_statistics=(float(train_labels.mean()), float(train_labels.std()) or 1.0)
        if is_regression
        else None,
    )
    code = UserCode.from_object(trained)
    info = ModelInfo(
        type(module).__name__,
        UserModelFactory("explorer.models.pyg.wrapped:WrappedModel", code),
        (),
        (task,),
        lambda metadata, overrides: {"epochs": 0} if task == "regression" else _FIXED_SETTINGS,
        is_user_code=True,
        pretrained_on=dataset.fingerprint,
    )
    key = register_user_model(info, compute_digest(code.payload + dataset.fingerprint.encode()))
    return train_in_process(dataset, dataset.create_spec(key, task))


def _check_arguments(module: Any, data: Any, task: str | None) -> None:
    if not isinstance(module, nn.Module):
        raise InputError(
            f"module must be a torch.nn.Module instance, not a {type(module).__name__}. "
            "To train a class or a factory, call explorer.train(data, model=factory)."
        )
    if not pyg.is_pyg_data(data):
        raise InputError(f"data must be the PyG Data that the module reads, not a {type(data).__name__}.")
    pyg.check_homogeneous(data)
    if "y" not in data or data.y.numel() != data.num_nodes:
        raise InputError("data.y must hold one label per node. Graph-level targets are not supported.")
    if task not in (None, *NODE_TASKS):
        raise InputError(f"task must be {' or '.join(NODE_TASKS)}, not {task!r}.")


def _copy_value(value: Any) -> Any:
    return value.detach().cpu().clone() if isinstance(value, Tensor) else value


def _infer_task(labels: np.ndarray, out_channels: int) -> str:
    """One output is a regression, unless the labels are 0 and 1."""
    is_binary = np.isin(labels[~np.isnan(labels)], (0, 1)).all()
    return "node" if out_channels > 1 or is_binary else "regression"


def _is_probability(outputs: Tensor) -> bool:
    is_normalized = outputs.shape[1] == 1 or bool(((outputs.sum(1) - 1).abs() < 1e-2).all())
    return is_normalized and bool(((outputs >= 0) & (outputs <= 1)).all())


def _build_dataset(
    data: Any, labels: np.ndarray, task: str, out_channels: int, split_column: str | None
) -> Dataset:
    """Read the graph and the masks. Class i is output column i, even if no node has that label."""
    is_regression = task == "regression"
    if is_regression and out_channels != 1:
        raise InputError(f"A regression module must return 1 value per node, not {out_channels}.")
    num_classes = 0 if is_regression else max(2, out_channels)
    if not is_regression:
        labels = np.where(labels >= 0, labels, -1)
        if (labels % 1).any() or labels.max() >= num_classes:
            raise InputError(
                f"data.y must hold class indices from 0 to {num_classes - 1}, one for each output of the "
                f"module, but its values range from {labels.min():g} to {labels.max():g}."
            )
        labels = labels.astype(np.int64)
    structure = data.clone()
    del structure.x  # The reader would impute, encode or drop columns.
    structure.num_nodes = data.num_nodes
    dataset = load_dataset(structure, label_type="number", split_column=split_column)
    split, messages = dataset.split, list(dataset.messages)
    if split is None:
        split = np.full(dataset.num_nodes, TRAIN, dtype=np.int8)
        text = "there is no train_mask, so every node counts as a training node and there is no test score."
        messages.append(Message(text, "warning"))
    classes = [str(index) for index in range(num_classes)]
    return replace(
        dataset, labels=labels, classes=classes, split=split, messages=messages, source_tables=None
    )


def _replace_features(dataset: Dataset, x: np.ndarray) -> Dataset:
    if not np.isfinite(x).all():
        raise InputError("data.x must be finite, but holds NaN or infinity.")
    names = [f"feature {index}" for index in range(x.shape[1])]
    is_sparse = np.count_nonzero(x) < _MAX_SPARSE_DENSITY * x.size
    return replace(
        dataset,
        features=sparse.csr_array(x) if is_sparse else x,
        columns=names,
        feature_names=names,
        feature_column_index=np.arange(len(names)),
    )
