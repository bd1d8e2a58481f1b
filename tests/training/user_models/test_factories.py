import json
import subprocess
import sys
from functools import partial

import cloudpickle
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from torch_geometric.nn import GAT

import explorer
from explorer.analysis.architecture import describe_missing_hops, get_attention_heads, get_num_hops
from explorer.analysis.hops import compute_hop_distances
from explorer.analysis.influence import compute_influence
from explorer.analysis.what_if import predict_edited_graph
from explorer.cli import main
from explorer.config import SETTINGS, InputError, unregister_model
from explorer.config.errors import UserCodeError
from explorer.config.registry import BUILTIN_MODELS
from explorer.execution.grid import SweepGrid
from explorer.panels.gat.analysis import (
    compute_shared_key_attention,
    count_reversed_key_pairs,
    select_queries_and_keys,
)
from explorer.training.jobs import train_chunk
from explorer.training.run import Run
from explorer.training.user_models.factories import register_model_file

MODEL_FILE = """
import torch

class Net(torch.nn.Module):
    def __init__(self, num_features, num_classes, scale=1.0):
        super().__init__()
        self.lin, self.scale = torch.nn.Linear(num_features, num_classes), scale

    def forward(self, x, edge_index):
        assert self.scale < 5, "scale is too large"
        return self.lin(x) * self.scale
"""


def create_gat(in_channels, out_channels, width=8, heads=2, dropout=0.5, k=2, act="elu"):
    return GAT(in_channels, width, k, out_channels, dropout, act, norm="batch_norm", heads=heads)


@pytest.mark.parametrize("model", [create_gat, "gatv2", "gin"])
def test_training_is_deterministic_and_resumable(model):
    random_state = torch.get_rng_state()
    run = explorer.train("karate", model=model, epochs=6, dropout=0.5)
    assert torch.equal(random_state, torch.get_rng_state())
    assert run.curve("train_loss")[-1] < run.curve("train_loss")[0]
    resumed = Run(run.dataset, run.spec)
    while not resumed.is_finished:
        torch.rand(1)
        resumed.add_chunk(train_chunk(run.dataset, run.spec, resumed.state, max_seconds=0))
    np.testing.assert_array_equal(resumed.scores, run.scores)


def test_numeric_keyword_arguments_become_settings():
    run = explorer.train("karate", model=partial(create_gat, heads=4), epochs=1, width=12, model_k=3)
    values = run.spec.values
    assert (values["width"], values["heads"], values["dropout"]) == (12, 4, 0.5)
    assert not values.keys() & {"act", "hidden", "k"}
    assert (get_num_hops(run), get_attention_heads(run)) == (3, (4, 4, 4))
    assert run.get_snapshot().weights["module.convs.0.bias"].shape == (12,)
    grid = SweepGrid(run.dataset, [run.spec.model, "gcn"], None, {"width": ["4", "16"]}, {}, range(1))
    assert [spec.values.get("width") for spec in grid.specs] == [4, 16, None]
    with pytest.raises(InputError, match="width must be a whole number"):
        explorer.train("karate", model=run.spec.model, width=0.5)
    unregister_model(run.spec.model)
    assert "width" not in SETTINGS and "heads" in SETTINGS


def test_spec_unpickles_without_torch():
    spec = explorer.train("karate", model=create_gat, epochs=1).spec
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).values['width'], 'torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(spec), capture_output=True)
    assert result.stdout.split() == [b"8", b"False"]


def test_factory_run_cannot_be_saved(tmp_path):
    run = explorer.train("karate", model=create_gat, epochs=1)
    with pytest.raises(InputError, match="never holds code"):
        explorer.save(run, tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (torch.nn.Linear(2, 2), "wrap_model"),
        (GAT, "hidden_channels of GAT needs a default"),
        (lambda in_channels, out_channels: None, "must return a torch.nn.Module"),
        (lambda in_channels, out_channels: GAT(in_channels, 7, 1), "out_channels=2 values per node"),
    ],
)
def test_unusable_factory_names_the_cause(model, message):
    with pytest.raises(InputError, match=message):
        explorer.train("karate", model=model, epochs=1)


def test_command_exits_without_messages_after_training_model_file(tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch_geometric.nn import GCN\n"
        "def create_network(in_channels, out_channels): return GCN(in_channels, 4, 2, out_channels)"
    )
    arguments = ["train", "karate", "--model-file", "net.py:create_network", "--set", "epochs=1", "--json"]
    command = [sys.executable, "-c", "from explorer.cli import main; main()", *arguments]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr == ""


def test_model_file_trains_reports_tracebacks_and_is_keyed_by_its_source(tmp_path):
    path = tmp_path / "net.py"
    path.write_text(MODEL_FILE)

    def invoke_train(*arguments, name="Net"):
        return CliRunner().invoke(main, ["train", "karate", "--model-file", f"{path}:{name}", *arguments])

    assert json.loads(invoke_train("--set", "epochs=2", "--json").stdout)["runs"][0]["epochs"] == 2
    failure = invoke_train("--set", "scale=9")
    assert failure.exit_code == 1
    assert f'File "{path}", line 10, in forward' in failure.stderr and "adapter.py" not in failure.stderr
    assert "defines no 'Other'" in invoke_train(name="Other").stderr
    key = register_model_file(f"{path}:Net")
    assert register_model_file(f"{path}:Net") == key
    assert "no PyG MessagePassing" in describe_missing_hops(explorer.train("karate", model=key, epochs=1))
    path.write_text(MODEL_FILE.replace("* self.scale", ""))
    assert register_model_file(f"{path}:Net") != key
    path.write_text("def broken(:")
    with pytest.raises(UserCodeError, match=r"(?s)could not be imported.*SyntaxError"):
        register_model_file(f"{path}:Net")


@pytest.mark.parametrize("model", ["gatv2", "gin"])
def test_builtin_pyg_model_reports_a_missing_pyg(model, monkeypatch, tmp_path):
    explorer.save(explorer.train("karate", model=model, epochs=1), tmp_path / "model.safetensors")
    monkeypatch.setitem(sys.modules, "torch_geometric", None)
    with pytest.raises(InputError, match="needs PyG"):
        explorer.train("karate", model=model)
    with pytest.raises(InputError, match="needs PyG"):
        explorer.predict(tmp_path, "unread.csv")


@pytest.mark.parametrize("model", sorted(BUILTIN_MODELS))
def test_influence_and_what_if_apply_to_every_builtin_model(model):
    run = explorer.train("karate", model=model, epochs=2)
    snapshot = run.get_snapshot()
    influence = run.analyze(snapshot, compute_influence, 16)
    assert influence.sum() == pytest.approx(1, abs=1e-4)
    if not describe_missing_hops(run):
        assert compute_hop_distances(run.data, 16)[influence > 0].max() == get_num_hops(run)
    if not run.spec.model_info.learns_graph:
        outputs = run.analyze(snapshot, predict_edited_graph, ((16, 5), (16, 33)))
        assert np.array_equal(outputs, snapshot.outputs) != run.spec.model_info.uses_graph


@pytest.mark.parametrize(("model", "is_static"), [("gat", True), ("gatv2", False)])
def test_only_gatv2_ranks_shared_keys_differently_for_each_query(model, is_static):
    run = explorer.train("communities", model=model, epochs=2)
    queries, keys = select_queries_and_keys(run.data, 0)
    attention = run.analyze(run.get_snapshot(), compute_shared_key_attention, queries, keys, 0, 0)
    np.testing.assert_allclose(attention.sum(axis=1), 1, atol=1e-5)
    assert (len(np.unique(attention.argsort(axis=1), axis=0)) == 1) == is_static
    assert (count_reversed_key_pairs(attention) == 0) == is_static
