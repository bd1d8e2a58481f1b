"""The public Python API, re-exported by `explorer`."""

import asyncio
import subprocess
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from explorer.analysis.explanations.jobs import compute_attributions
from explorer.analysis.explanations.records import DEFAULT_METHOD, DEFAULT_TOP_K
from explorer.config import MODELS, InputError, RunSpec
from explorer.config.run_spec import get_entry
from explorer.data import readers
from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import BUILTIN_DATASETS
from explorer.data.messages import DataWarning
from explorer.data.readers.files import InputFile
from explorer.data.transforms.direction import list_direction_warnings
from explorer.runner import cross_validate_spec, load_for_task, train_spec
from explorer.storage.saved_model import MAX_MODEL_BYTES, MODEL_FILE, SavedModel, predict_new_rows
from explorer.storage.uploads import generate_owner_id, store_upload
from explorer.training.run import Run

if TYPE_CHECKING:
    from explorer.analysis.cross_validation import CrossValidatedRun
    from explorer.exports.explanation import Explanation
    from explorer.exports.figure import Figure

# Public keyword of `export` → field of `ImageStyle`.
_IMAGE_OPTIONS = {
    "largest_component": "largest_component",
    "names": "label_count",
    "colour_by": "color_by",
    "size_by": "size_by",
    "legend": "show_legend",
}


def load(source: Any, **options: Any) -> Dataset:
    """Load a data set.

    Args:
        source: The name of a built-in data set, a path, a DataFrame, an array `X` or a pair `(X, y)`,
            an adjacency matrix, a NetworkX graph or a PyG `Data`. A collection is a list of such graphs,
            a PyG `Batch` or `Dataset`, a dict of tables, a TU directory or zip, or a table of SMILES.
        **options: The command's data options: `label`, `id`, `ignore`, `edges`, `sheet`, `split_column`,
            `group` and so on.

    Returns:
        The data set. Its `notes` list what the reader inferred and changed.
    """
    return readers.load_dataset(source, **options)


def train(
    data: Any,
    model: str | Callable[..., Any] | None = None,
    task: str | None = None,
    seed: int = 0,
    *,
    progress: bool | None = None,
    **settings: Any,
) -> Run:
    """Train a model in this process. Each reader warning is emitted as a `DataWarning`.

    Args:
        data: Any `source` that `load` accepts, or its result.
        model: A model key, such as "gcn", or a `factory(in_channels, out_channels, **settings)` that returns
            a PyG module. By default, the first model that supports the task.
        task: A task key, such as "node". By default, the first task that applies to the data.
        seed: Seeds the initial weights, the noise and the split.
        progress: Whether to show a progress bar. By default, only on a terminal.
        **settings: The settings that `gnn-explorer settings` lists, and the options of `load`.

    Returns:
        The finished run. Its `test` is the test score at the epoch with the best validation score.
    """
    dataset, spec = _create_run_inputs(data, model, task, seed, settings)
    return train_spec(dataset, spec, progress=progress)


def cross_validate(
    data: Any,
    model: str | Callable[..., Any] | None = None,
    task: str | None = None,
    seed: int = 0,
    *,
    folds: int = 5,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> CrossValidatedRun:
    """Train one model per stratified, grouped fold, and one on the ordinary split, as `train` does.

    Args:
        folds: The number of folds, from 2 to 20.
        workers: The number of local processes. By default one per core; with 1, this process trains.
        scheduler: The address of a Dask scheduler to train on instead.

    The other arguments are as for `train`.

    Returns:
        The ordinary run, with `score`, `interval`, `fold_scores`, `selection_frequency` and `verdict` from
        the folds. `results` and `export` add its tables `out_of_fold_predictions` and `folds`.
    """
    dataset, spec = _create_run_inputs(data, model, task, seed, settings)
    return cross_validate_spec(dataset, spec, folds, workers, scheduler, progress)


def _create_run_inputs(
    data: Any, model: str | Callable[..., Any] | None, task: str | None, seed: int, settings: dict[str, Any]
) -> tuple[Dataset, RunSpec]:
    """Load `data` with the reader options in `settings`, and emit its warnings at the user's call."""
    options = {name: settings.pop(name) for name in readers.OPTION_NAMES if name in settings}
    dataset = load_for_task(task, data, **options)
    spec = dataset.create_spec(resolve_model_key(model), task, seed, **settings)
    for message in (*dataset.warnings, *list_direction_warnings(dataset, spec)):
        warnings.warn(f"{dataset.name}: {message.text_with_hint}", DataWarning, stacklevel=3)
    return dataset, spec


def wrap_model(module: Any, data: Any, task: str | None = None, *, split_column: str | None = None) -> Run:
    """Return a finished run of a trained module, without training or modifying it.

    Args:
        module: A `torch.nn.Module` with `forward(x, edge_index, …)` or `forward(data)`. It returns logits,
            log-probabilities, probabilities or regression predictions, with one row per node.
        data: The PyG `Data` to evaluate it on, with `y` and optionally the split masks.
        task: "node" or "regression". By default, inferred from the outputs and `y`.
        split_column: For masks with several splits, which one to use, such as "split 3".
    """
    from explorer.training.user_models.wrapping import wrap_module

    return wrap_module(module, data, task, split_column)


def resolve_model_key(model: str | Callable[..., Any] | None) -> str | None:
    """Return `model` if it is a key or None. Otherwise register it as a factory, and return its key."""
    if model is None or isinstance(model, str):
        return model
    from explorer.training.user_models.factories import register_factory

    return register_factory(model)


def results(run: Run) -> dict[str, pd.DataFrame]:
    """Return the tables that `export` writes as CSV, by name: `predictions`, `embeddings` and so on."""
    from explorer.exports.catalog import list_result_tables

    snapshot = run.get_snapshot()
    return {name: table.build(run, snapshot) for name, table in list_result_tables(run).items()}


def explain_prediction(
    run: Run,
    node: Any = None,
    *,
    link: tuple[Any, Any] | None = None,
    graph: int | None = None,
    label: Any = None,
    method: str = DEFAULT_METHOD,
    top_k: int = DEFAULT_TOP_K,
) -> Explanation:
    """Attribute one prediction of the model at its best epoch to edges and features, without retraining.

    Args:
        run: A finished run.
        node: A node's id or name, for node classification and regression.
        link: Two nodes, for link prediction.
        graph: A graph's index, or its id or name as a string, for a collection of graphs.
        label: The class to explain. By default, the predicted one.
        method: "integrated_gradients", which is signed, or "gnnexplainer", which learns masks in [0, 1].
        top_k: The number of edges that the fidelity removes or keeps.

    Returns:
        An object with the DataFrames `edges` and `features`, the measured `fidelity`, and `plot()`.
    """
    from explorer.exports.explanation import Explanation, parse_request

    request = parse_request(run, {"node": node, "link": link, "graph": graph}, label, method, top_k)
    return Explanation(run, run.analyze(run.get_snapshot(), compute_attributions, request))


def plot_graph(run: Run, node: Any = None, hops: int = 2, max_edges: int | None = None) -> Figure:
    """Draw the run's graph, or its learned graph, with the labels and the best epoch's predictions.

    Args:
        run: A finished run.
        node: A node's id or name. If given, only its neighbourhood is drawn.
        hops: The radius of that neighbourhood.
        max_edges: Keeps this many edges: the nearest to `node`, and among those the heaviest.

    Returns:
        A figure that a notebook displays inline. Its `save(path)` writes SVG or PNG.
    """
    from explorer.exports.explanation import check_count, find_node
    from explorer.exports.figure import plot_run_graph

    check_count("hops", hops)
    if max_edges is not None:
        check_count("max_edges", max_edges)
    return plot_run_graph(run, None if node is None else find_node(run.data, node), hops, max_edges)


def export(run: Run, folder: str | Path, **picture: Any) -> list[Path]:
    """Write every export of `run`, as `--out` does, replacing the previous export.

    Args:
        run: A finished run.
        folder: The output directory.
        **picture: Options of the exported image: `largest_component`, `names` (the number of labelled
            nodes), `colour_by`, `size_by` and `legend`.

    Returns:
        The paths of the written files.
    """
    from explorer.exports.catalog import list_all_exports
    from explorer.exports.run_output import create_writer
    from explorer.exports.styling import ImageStyle

    style_fields = {get_entry(name, _IMAGE_OPTIONS, "image option"): value for name, value in picture.items()}
    exports = list_all_exports(run, run.get_snapshot(), ImageStyle(**style_fields))
    files = {entry.file_name: entry.build for entry in exports}
    return create_writer(folder, "train", run.dataset).write_files(files)


def save(run: Run, path: str | Path) -> None:
    """Write the model at its best epoch to one file, which `predict` accepts."""
    from explorer.exports.run_output import create_writer

    path = Path(path).expanduser().resolve()
    writer = create_writer(path.parent, None, run.dataset)
    writer.write_files({path.name: SavedModel.from_run(run, run.get_snapshot()).to_bytes})


def predict(model: Run | str | Path, data: Any, *, edges: Any = None, **options: Any) -> pd.DataFrame:
    """Predict the labels of new rows, without retraining.

    Args:
        model: A run, the path of a saved model, or the directory that `export` wrote.
        data: A path or a DataFrame with the new rows. For a whole-graph model, any collection that `load`
            accepts, or a list of SMILES strings.
        edges: For a model trained on a graph, the edges of the new nodes.
        **options: File options of `load`, such as `sheet` and `encoding`.

    Returns:
        One row per input row. `attrs["notes"]` lists how the rows were read, and any unseen categories.
    """
    from explorer.exports.tables import build_new_prediction_table

    if isinstance(model, Run):
        saved_model = SavedModel.from_run(model, model.get_snapshot())
    else:
        file = InputFile.from_path(
            Path(model) / MODEL_FILE if Path(model).is_dir() else model, MAX_MODEL_BYTES
        )
        saved_model = SavedModel.from_bytes(file.name, file.content)
    new_rows = saved_model.read_new_rows(data, edges, readers.parse_options(options))
    table = build_new_prediction_table(saved_model, new_rows, predict_new_rows(saved_model, new_rows))
    table.attrs["notes"] = [str(message) for message in new_rows.messages]
    return table


def show(
    data: Any,
    *,
    model: str | Callable[..., Any] | None = None,
    port: int | None = None,
    host: str = "127.0.0.1",
    open_browser: bool = True,
    **options: Any,
) -> subprocess.Popen[bytes] | None:
    """Serve the app with a run, or with `data` and `options` as for `load` and `model` as for `train`.

    In a script this blocks until interrupted. In a notebook the app runs in a subprocess, which is returned
    and is terminated when the kernel exits.
    """
    from explorer.app.launch import launch_server
    from explorer.app.subprocess_server import start_server_process

    model_key: str | None
    if isinstance(data, Run):
        from explorer.app.query_state import build_spec_parameters

        if model is not None or options:
            raise InputError("A run already has its model and data. Pass it without model or data options.")
        dataset, model_key = data.dataset, data.spec.model
        run_parameters = build_spec_parameters(dataset.metadata, data.spec)
    else:
        dataset, model_key = load(data, **options), resolve_model_key(model)
        run_parameters = {"model": dataset.create_spec(model_key).model} if model_key else {}
    server_options: dict[str, Any] = {"host": host, "port": port, "open_browser": open_browser}
    server_options |= {"data": dataset.name, "run_parameters": run_parameters}
    if isinstance(data, Run):
        server_options["page"] = data.spec.page_path
    if not (dataset.name in BUILTIN_DATASETS and dataset == load(dataset.name)):
        owner_key = generate_owner_id()
        server_options |= {"data": store_upload(dataset, owner_key), "owner_key": owner_key}
    if not _can_serve_in_process():
        return start_server_process(server_options, model_key)
    if model_key and MODELS[model_key].is_user_code:  # This process has imported torch, unlike a server.
        process = start_server_process(server_options, model_key)
        with suppress(KeyboardInterrupt):
            process.wait()
        return None
    launch_server(**server_options)
    return None


def _can_serve_in_process() -> bool:
    """The server requires the main thread, with no event loop already running."""
    with suppress(RuntimeError):
        return not asyncio.get_running_loop()
    return threading.current_thread() is threading.main_thread()
