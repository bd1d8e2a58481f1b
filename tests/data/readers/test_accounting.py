import io
from collections import Counter
from dataclasses import replace

import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.data.messages import Message
from explorer.data.readers import assemble, layout
from explorer.data.readers.accounting import reconcile_table
from explorer.data.readers.table import build_table


def test_reconcile_table_warns_only_of_unexplained_items():
    table = replace(
        build_table("g.gml", [("id", ["a", "b"]), ("vector", [[1, 2], [3, 4]])], "node"),
        input_counts={"node": 5, "attribute": 3, "graph": 2},
        messages=[Message("Skipped a graph.", omitted_counts={"graph": 1, "node": 2})],
    )
    assert [str(message) for message in reconcile_table(table).messages] == [
        "Skipped a graph.",
        "Warning: g.gml has 5 nodes, of which 1 could not be read.",
        "Warning: g.gml has 3 attributes, of which 1 could not be read.",
    ]


# Column name -> the cell of each row. The reader is expected to omit the columns of the second mapping.
USED_COLUMNS = {
    "size": lambda row: f"{row * 7 % 11}.5",
    "item": lambda row: ("% fat", "# of rooms", "#tag", "salt", "salt")[row % 5],
    "length": lambda row: f"{row * 5 % 37} mm",
    "time": lambda row: f"{row % 20}:{10 + row}",
}
OMITTED_COLUMNS = {
    "constant": lambda row: "1",
    "empty": lambda row: "",
    "remark": lambda row: f"seen by nurse {row}",
    "": lambda row: "",
}


@st.composite
def generate_tables(draw):
    """Return a file's name and content, its ids, and its counts of used and omitted rows and columns."""
    used = ["size", *draw(st.lists(st.sampled_from(list(USED_COLUMNS)[1:]), unique=True))]
    omitted = draw(st.lists(st.sampled_from(list(OMITTED_COLUMNS)), unique=True))
    header = [*draw(st.permutations([*used, *omitted, "id", "count"])), "label"]
    cell_by_name = USED_COLUMNS | OMITTED_COLUMNS
    cell_by_name |= {
        "id": "r{}".format,
        "count": lambda row: str(row * row % 13),
        "label": lambda row: "ab"[row % 2],
    }
    row_count, delimiter = draw(st.integers(22, 40)), draw(st.sampled_from([",", ";", "\t", None]))
    rows = [[cell_by_name[name](row) for name in header] for row in range(row_count)]
    extra_rows = [[], header] + [["# checked"]] * bool(delimiter)
    inserted = draw(st.lists(st.sampled_from(extra_rows), max_size=4))
    for row in inserted:
        rows.insert(draw(st.integers(1, len(rows) - 1)), row)
    titles, footers = (draw(st.integers(0, 2)) * [[text]] for text in ("Annual survey", "End of report"))
    rows = [*titles, header, *rows, *footers]
    omitted_counts = Counter(row=len(titles + footers) + sum(map(bool, inserted)), column=len(omitted))
    expected = [f"r{row}" for row in range(row_count)], {*used, "count"}, omitted_counts
    if delimiter:
        return "data.csv", "\n".join(map(delimiter.join, rows)), *expected
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append([cell or None for cell in row])
    workbook.save(stream := io.BytesIO())
    return "data.xlsx", stream.getvalue(), *expected


@settings(max_examples=60, derandomize=True)
@given(generate_tables())
def test_every_row_and_column_is_used_or_counted(load_content, table):
    name, content, expected_ids, expected_columns, expected_omitted_counts = table
    dataset = load_content(content, name)
    assert (dataset.ids, set(dataset.columns)) == (expected_ids, expected_columns)
    omitted_counts = sum((Counter(message.omitted_counts) for message in dataset.messages), Counter())
    assert omitted_counts == expected_omitted_counts
    assert not any("could not be read" in note for note in dataset.notes)


def test_unreported_omissions_of_any_stage_become_warnings(load_content, monkeypatch):
    monkeypatch.setattr(layout, "_drop_extra_headers", lambda grid, header, rows, messages: rows[2:])
    monkeypatch.setattr(assemble, "describe_roles", lambda roles, options: [])
    dataset = load_content("size,constant,label\n" + "".join(f"{n % 5},1,{'ab'[n % 2]}\n" for n in range(12)))
    assert [message.text for message in dataset.warnings] == [
        "data.csv has 12 rows, of which 2 could not be read.",
        "data.csv has 3 columns, of which 1 could not be read.",
    ]
