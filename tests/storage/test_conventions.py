"""A saved model parses new rows with the conventions of its training rows."""

from functools import cache

import numpy as np
import pytest

import explorer
from explorer.data.readers.files import InputFile
from explorer.data.readers.options import ReaderOptions
from explorer.storage.saved_model import SavedModel

TRAINING_ROWS = {
    "comma": "{0}.250;{0},5;2{0}/03/2020",
    "point": "{0},250;{0}.5;03/2{0}/2020",
    "integers": "{0}250;{0};2020-03-2{0}",
}
DATE = "2020-04-03"


def make_file(rows, header="income;grade;joined"):
    return InputFile("rows.csv", "\n".join([header, *rows]).encode())


def save_model(*arguments, **options):
    run = explorer.train(*arguments, epochs=1, **options)
    return SavedModel.from_bytes("model", SavedModel.from_run(run, run.get_snapshot()).to_bytes())


@cache
def train_model(convention):
    rows = [f"{TRAINING_ROWS[convention].format(1 + index % 9)};{'ab'[index % 2]}" for index in range(36)]
    return save_model(
        make_file(rows, "income;grade;joined;label"), "mlp", feature=["income", "grade", "joined"]
    )


def read_values(convention, rows, header="income;grade;joined", **options):
    saved_model = train_model(convention)
    new_rows = saved_model.read_new_rows(make_file(rows, header), None, ReaderOptions(**options))
    return (
        np.rint(10 * (new_rows.features * saved_model.data.scaler.scale + saved_model.data.scaler.mean)) / 10
    )


@pytest.mark.parametrize(
    ("convention", "cells", "options", "expected"),
    [
        ("comma", "8.500;2", {}, 8500),
        ("comma", "8,500;2", {}, 8.5),
        ("comma", "8.500;2", {"decimal": "."}, 8.5),
        ("comma", "8,500;2.5", {}, 8500),
        ("comma", "8.500;2.5", {}, 8.5),
        ("point", "8,500;2", {}, 8500),
        ("point", "8.500;2", {}, 8.5),
        ("point", "8.500;2,5", {}, 8500),
        ("integers", "8.500;2,5", {}, 8500),
    ],
)
def test_decimal_mark_follows_training_unless_file_or_option_differs(convention, cells, options, expected):
    assert read_values(convention, [f"{cells};{DATE}"] * 2, **options)[0, 0] == expected


@pytest.mark.parametrize(
    ("convention", "cells"),
    [
        ("integers", ["8.500;2;x"] * 2),
        ("integers", ["8,500;2;x"] * 2),
        ("comma", ["8.500;2,5;x", "8.500;2.5;x"]),
        ("comma", ["8.500;2;1.5"] * 2),
    ],
)
def test_ambiguous_decimal_mark_is_refused(convention, cells):
    with pytest.raises(explorer.InputError, match=r"“income”.*--decimal"):
        read_values(convention, [f"{row};{DATE}" for row in cells], "income;grade;extra;joined")


@pytest.mark.parametrize(
    ("convention", "dates"),
    [
        ("comma", ["03/04/2020", "03/04/2020"]),
        ("point", ["04/03/2020", "04/03/2020"]),
        ("point", ["03/04/2020", "05/04/2020", "25/04/2020"]),
        ("comma", ["03/04/2020", DATE]),
        ("integers", ["03.04.2020", "25.04.2020"]),
    ],
)
def test_date_order_follows_training_unless_file_differs(convention, dates):
    assert read_values(convention, [f"1;2;{date}" for date in dates])[0, 2] == np.datetime64(DATE).astype(int)


@pytest.mark.parametrize(
    ("convention", "dates"),
    [("point", ["03/04/2020", "25/04/2020", "04/25/2020"]), ("integers", ["03/04/2020"] * 2)],
)
def test_ambiguous_date_order_is_refused(convention, dates):
    with pytest.raises(explorer.InputError, match="order of day and month"):
        read_values(convention, [f"1;2;{date}" for date in dates])


def test_edge_weights_use_training_column_and_decimal_mark():
    nodes = make_file([f"n{index};{index % 5};{'ab'[index % 2]}" for index in range(20)], "id;size;label")
    edges = make_file([f"n{index};n{index + 1};1,5" for index in range(19)], "source;target;toll")
    saved_model = save_model(nodes, "gcn", edges=edges, weight="toll")
    new_edges = make_file(["x;n1;2.000", "y;n2;3.000"], "source;target;toll")
    new_rows = saved_model.read_new_rows(make_file(["x;1", "y;2"], "id;size"), new_edges, ReaderOptions())
    assert sorted(new_rows.edge_weights) == [2000, 3000]
