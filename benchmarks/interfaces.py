"""Wall time of the larger features in Python, by command and in the browser, at two sizes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV
from torch_geometric.nn import GCN

import explorer
from benchmarks.browser import (
    create_instrumented_page,
    launch_chromium,
    measure_click_latency,
    wait_until_idle,
)
from benchmarks.measurement import Measurement
from explorer.storage.uploads import store_upload
from tests.browser.driver import COMMAND, AppPage, start_server

ROW_COUNTS = (500, 5000)
ROWS_PER_MOLECULE = 5
MODEL_FILE = f"{__file__}:create_network"

type Jobs = dict[str, Callable[[], object]]


def create_network(in_channels: int, out_channels: int) -> GCN:
    return GCN(in_channels, 32, 2, out_channels)


def run_benchmark() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        os.environ["GNN_EXPLORER_UPLOADS"] = directory
        explorer.train("karate", create_network, epochs=1)  # exclude import time from the Python times
        with start_server("open", "karate", "--model-file", MODEL_FILE) as server:
            app = create_instrumented_page(browser, server.url)
            wait_until_idle(app.open())
            small, large = (_measure_jobs(app, Path(directory), count) for count in ROW_COUNTS)
        for name, seconds in small.items():
            yield Measurement(name, seconds, "s", note=f"{large[name]:.2f} s on ten times the data")


def _measure_jobs(app: AppPage, directory: Path, num_rows: int) -> dict[str, float]:
    table = _write_table(directory / f"table{num_rows}.csv", num_rows)
    molecules = _write_molecules(directory / f"molecules{num_rows}.csv", num_rows // ROWS_PER_MOLECULE)
    jobs = _list_python_jobs(table, molecules) | _list_command_jobs(table, molecules)
    seconds = {}
    for name, job in (jobs | _list_browser_jobs(app, table, molecules)).items():
        start_time = time.perf_counter()
        job()
        seconds[name] = time.perf_counter() - start_time
    wait_until_idle(app.open(f"?data={store_upload(explorer.load(table))}"))
    seconds["Browser: a click's explanation"] = measure_click_latency(app) / 1000
    return seconds


def _list_python_jobs(table: Path, molecules: Path) -> Jobs:
    x = pd.read_csv(table)
    y, gcn_run = x.pop("label"), explorer.train(table, "gcn")
    data = explorer.to_pyg(gcn_run)
    wrap_model = partial(explorer.wrap_model, create_network(x.shape[1], y.nunique()), data)
    wrapped_run, glgnn_run = wrap_model(), explorer.train(table, "glgnn", epochs=10)
    return {
        "Python: GL-GNN with its selection path": partial(explorer.train, table, "glgnn"),
        "Python: cross-validated RFE on a forest": partial(
            RFECV(RandomForestClassifier(), step=0.2, cv=3).fit, x, y
        ),
        "Python: GCN, 5 folds": partial(explorer.cross_validate, table, "gcn"),
        "Python: GLGNNClassifier, fit and predict": lambda: explorer.GLGNNClassifier().fit(x, y).predict(x),
        "Python: a PyG factory": partial(explorer.train, table, create_network),
        "Python: wrap_model": wrap_model,
        "Python: explain GCN": partial(explorer.explain_prediction, gcn_run, 7),
        "Python: explain a wrapped module": partial(explorer.explain_prediction, wrapped_run, 7),
        "Python: explain GL-GNN": partial(explorer.explain_prediction, glgnn_run, 7),
        "Python: molecules": partial(explorer.train, molecules),
    }


def _list_command_jobs(table: Path, molecules: Path) -> Jobs:
    commands: dict[str, list[Any]] = {
        "GL-GNN with its selection path": [table, "--model", "glgnn"],
        "GCN, 5 folds": [table, "--model", "gcn", "--folds", "5"],
        "a PyG factory": [table, "--model-file", MODEL_FILE],
        "molecules": [molecules],
    }
    return {
        f"Command: {name}": partial(subprocess.check_output, [COMMAND, "train", *arguments])
        for name, arguments in commands.items()
    }


def _list_browser_jobs(app: AppPage, table: Path, molecules: Path) -> Jobs:
    def load_page(path: str, selector: str = "[data-state=done]") -> None:
        app.open(path).page.wait_for_selector(selector)

    table_token, molecules_token = (store_upload(explorer.load(path)) for path in (table, molecules))
    return {
        "Browser: GL-GNN with its selection path": partial(load_page, f"gl-gnn?data={table_token}"),
        "Browser: GCN, 5 folds": partial(
            load_page, f"?data={table_token}&model=gcn&show_folds=5", "text=5-fold cross-validated"
        ),
        "Browser: molecules": partial(load_page, f"graph-network?data={molecules_token}"),
    }


def _write_table(path: Path, num_rows: int) -> Path:
    x, labels = make_classification(num_rows, 25, n_informative=6, n_classes=3, random_state=0)
    table = pd.DataFrame(x.round(4)).add_prefix("x").assign(label=[f"c{label}" for label in labels])
    table.to_csv(path, index=False)
    return path


def _write_molecules(path: Path, count: int) -> Path:
    """Write random chains of six fragments, labelled by whether they hold an odd number of nitrogen atoms."""
    fragments = np.random.default_rng(0).choice(["C", "N", "O", "C(=O)", "c1ccccc1", "C(Cl)"], (count, 6))
    smiles = ["".join(row) for row in fragments]
    labels = ["odd" if text.count("N") % 2 else "even" for text in smiles]
    pd.DataFrame({"smiles": smiles, "label": labels}).to_csv(path, index=False)
    return path
