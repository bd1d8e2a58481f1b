import csv
import io

import pytest

from explorer.config import SETTINGS, InputError
from explorer.data.datasets.registry import load_builtin
from explorer.execution.grid import SweepGrid, get_default_sweep_values
from explorer.execution.sweep import RunResult
from explorer.exports.sweep_tables import encode_grid_csv

KARATE = load_builtin("karate")


def test_grid_deduplicates_inapplicable_settings_and_orders_specs_by_seed():
    grid = SweepGrid(
        KARATE, ["gcn", "sage"], None, {"fanout": ["1", "ALL", "all"]}, {"epochs": "5"}, range(3, 5)
    )
    choices = [("gcn", {}), ("sage", {"fanout": "1"}), ("sage", {"fanout": "all"})]
    assert grid.specs == [
        KARATE.create_spec(model, seed=seed, epochs=5, **settings)
        for seed in (3, 4)
        for model, settings in choices
    ]
    assert grid.axes == {"fanout": ["1", "all"]}


def test_grid_ranks_by_validation_score_with_failures_last():
    grid = SweepGrid(KARATE, ["gcn"], None, {"layers": [1, 2, 3]}, {}, range(2))
    scores = {1: (0.6, 0.99), 2: (0.7, 0.1), 3: (1.0, 1.0)}
    results = {
        spec: RunResult(spec, dict(zip(("validation", "test"), scores[spec.layers], strict=True)))
        for spec in grid.specs
    }
    results[grid.specs[-1]] = RunResult(grid.specs[-1], error_message="It diverged.")

    report = grid.build_report(results)
    assert [(entry["settings"], entry["mean"]) for entry in report] == [
        ({"layers": 2}, 0.1),
        ({"layers": 1}, 0.99),
        ({"layers": 3}, 1.0),
    ]
    assert report[-1]["failures"] == [{"seed": 1, "failure": "It diverged."}]
    rows = list(csv.DictReader(io.StringIO(encode_grid_csv(grid, results).decode())))
    assert [(row["layers"], row["seed"], row["test"], row["failure"]) for row in rows[-3:]] == [
        ("1", "1", "0.99", ""),
        ("3", "0", "1.0", ""),
        ("3", "1", "", "It diverged."),
    ]


def test_grid_rejects_run_count_above_limit():
    with pytest.raises(InputError, match="1,000,000 runs"):
        SweepGrid(KARATE, ["gcn"], None, {"epochs": range(1, 1001)}, {}, range(1000))


def test_default_sweep_values_round_trip_through_parser():
    for setting in SETTINGS.values():
        if not isinstance(setting.default, tuple):
            values = get_default_sweep_values(setting)
            assert len(values) > 1 and [setting.parse(setting.format(value)) for value in values] == values
