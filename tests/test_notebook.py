from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT_DIRECTORY = Path(__file__).parents[1]


def test_example_notebook_displays_tables_and_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT_DIRECTORY))
    notebook = nbformat.read(ROOT_DIRECTORY / "examples" / "explain.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    run, graph, explanation, subgraph, *_ = results
    assert "GCN on houses" in run["text/html"]
    assert "within 3 hops of node 154" in graph["image/svg+xml"]
    assert "Why node 154" in explanation["text/html"] and "Why node 154" in subgraph["image/svg+xml"]
    assert (tmp_path / "explanation.png").read_bytes().startswith(b"\x89PNG")
