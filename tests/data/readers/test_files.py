"""Each variant of a file loads like the clean file, or raises an error that names the cause."""

import gzip
import io
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from explorer.config import InputError, limits
from explorer.data.readers import load_dataset

HEADER = ["id", "größe", "weight", "price", "种类"]
ROWS = [
    [f"r{n}", f"{n * 7 % 11}.5", str(n * n % 13), f"{1000 + n * 37 % 900}.25", "甲乙"[n % 2]]
    for n in range(12)
]
CLEAN_CSV = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
FRAME = pd.read_csv(io.StringIO(CLEAN_CSV))


def build_workbook(*sheets, **excel_options):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as workbook:
        for title, frame in sheets:
            frame.to_excel(workbook, sheet_name=title, index=False, **excel_options)
    return stream.getvalue()


def assert_matches_clean_table(dataset):
    assert list(dataset.ids) == [row[0] for row in ROWS]
    assert list(dataset.columns) == HEADER[1:4]
    assert dataset.features.tolist() == [[float(cell) for cell in row[1:4]] for row in ROWS]
    assert [dataset.classes[label] for label in dataset.labels] == [row[4] for row in ROWS]


CSV_VARIANTS = {
    "clean": CLEAN_CSV,
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "CR": CLEAN_CSV.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "decimal commas and thousands points": re.sub(
        r";1(\d{3})", r";1.\1", CLEAN_CSV.replace(",", ";").replace(".", ",")
    ),
    "currency": re.sub(r",1(\d{3}\.25)", r',"$1,\1"', CLEAN_CSV),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "aligned by spaces": CLEAN_CSV.replace(",", "   "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN_CSV),
    "title rows": "Survey of 2024,,,,\nExported by:,me\n\n" + CLEAN_CSV,
    "separator line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "comments": '# made by "hand, mostly\n' + CLEAN_CSV.replace("r5", "# halfway\nr5"),
    "blank rows": CLEAN_CSV.replace("\n", "\n\n,,,,\n"),
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "group names": "Sample,Measured,,,\n" + CLEAN_CSV,
    "units": CLEAN_CSV.replace("r0", ",cm,kg,EUR,\nr0"),
    "totals": CLEAN_CSV + "Total,1,2,3,\n",
    "concatenated files": CLEAN_CSV.replace("r6", ",".join(HEADER) + "\nr6"),
    "decomposed accents": CLEAN_CSV.replace("ö", "o\u0308"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_matches_clean_table(load_content, variant):
    assert_matches_clean_table(load_content(CSV_VARIANTS[variant]))


def test_other_formats_and_dataframes_match_clean_table(load_content):
    assert_matches_clean_table(load_content(FRAME.to_parquet(), "data.parquet"))
    assert_matches_clean_table(load_content(gzip.compress(CLEAN_CSV.encode()), "DATA.CSV.GZ"))
    assert_matches_clean_table(
        load_content(build_workbook(("only", FRAME), startrow=2, startcol=1), "data.xlsx")
    )
    assert_matches_clean_table(load_content(FRAME.set_index("id").T.to_csv(index_label="id"), transpose=True))
    label_in_first_row = FRAME.set_index("id").iloc[:, [3, 0, 1, 2, 2, 2, 2]].T.to_csv(index_label="id")
    assert load_content(label_in_first_row, transpose=True).label_name == "种类"
    assert_matches_clean_table(load_dataset(FRAME))
    assert_matches_clean_table(load_dataset(FRAME.set_index("id")))


def test_sheet_defaults_to_first_with_a_table(load_content):
    content = build_workbook(
        ("Notes", pd.DataFrame({"about": ["a survey"]})), ("All", FRAME), ("Few", FRAME[:7])
    )
    assert_matches_clean_table(load_content(content, "data.xlsx"))
    assert len(load_content(content, "data.xlsx", sheet="few").ids) == 7
    with pytest.raises(InputError, match=r"no sheet “More”. It has “Notes”, “All”, “Few”"):
        load_content(content, "data.xlsx", sheet="More")


def test_legacy_encoding_requires_encoding_option(load_content):
    with pytest.raises(InputError, match=r"data.csv, row 1: .*--encoding"):
        load_content(CLEAN_CSV.encode("gb18030"))
    assert_matches_clean_table(load_content(CLEAN_CSV.encode("gb18030"), encoding="gb18030"))
    assert_matches_clean_table(load_content(CLEAN_CSV.encode("utf-8-sig"), encoding="utf-8"))


def test_ambiguous_comma_requires_decimal_option(load_content):
    text = "size;label\n1,234;a\n98;b\n2,500;a\n"
    with pytest.raises(InputError, match=r"row 2: “1,234” in “size”.*--decimal"):
        load_content(text)
    assert load_content(text, decimal=".").features[:, 0].tolist() == [1234, 98, 2500]
    assert load_content(text, decimal=",").features[:, 0].tolist() == pytest.approx([1.234, 98, 2.5])


def test_headerless_table_keeps_first_row(load_content):
    dataset = load_content("".join(",".join(row[1:]) + "\n" for row in ROWS))
    assert (len(dataset.ids), dataset.label_name) == (12, "column 4")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.csv", "", "data.csv is empty"),
        ("data.csv", "id,size,label\n", "header but no rows"),
        ("data.csv", CLEAN_CSV.replace("r3,", "r3,9,"), "data.csv, row 5: 6 cells where 5"),
        ("data.csv", CLEAN_CSV.replace("r3,", ""), "data.csv, row 5: 4 cells where 5"),
        ("data.csv", CLEAN_CSV.replace("r3,", '"r3,'), "data.csv, row 5: a quoted cell is not closed"),
        ("data.csv", "a,b\nc,d\n", "--header or --no-header"),
        ("data.pkl", pickle.dumps(FRAME), "not in a supported format"),
        ("data.parquet", pickle.dumps(FRAME), "cannot be read as Parquet"),
        ("data.xlsx", CLEAN_CSV, "cannot be read as xlsx"),
        ("data.graphml", "<graphml>\n<graph>", "cannot be read as GraphML: .*line 2"),
        ("data.json", "[1, 2]", "not node-link JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_invalid_file_error_names_file_and_cause(load_content, name, content, message):
    with pytest.raises(InputError, match=message):
        load_content(content, name)


def test_size_limit_applies_to_decompressed_content(load_content, monkeypatch):
    monkeypatch.setitem(limits.MAX_BYTES_BY_FORMAT, "xlsx", 100_000)
    monkeypatch.setitem(limits.MAX_BYTES_BY_FORMAT, "GML", 100_000)
    stream = io.BytesIO(build_workbook(("only", FRAME)))
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("padding", bytes(200_000))
    for name, content in (("a.xlsx", stream.getvalue()), ("a.gml.gz", gzip.compress(bytes(200_000)))):
        with pytest.raises(InputError, match="too large"):
            load_content(content, name)


@pytest.mark.parametrize(
    ("quantity", "limit"), [("nodes", 11), ("features", 2), ("classes", 1), ("cells", 40)]
)
def test_count_limits_are_enforced(load_content, monkeypatch, quantity, limit):
    monkeypatch.setitem(limits.MAX_COUNTS, quantity, limit)
    with pytest.raises(InputError, match=f"{quantity}; the limit is {limit}"):
        load_content(CLEAN_CSV, label="种类")


CELLS = [
    "a",
    "b",
    "1",
    "2",
    "-1.5",
    "1,5",
    "",
    "NA",
    "id",
    "source",
    "target",
    "label",
    "# x",
    '"',
    "2024-01-02",
    "é:",
]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), max_size=7),
    st.sampled_from(",;\t "),
    st.booleans(),
)
@example([["source", "target"], ["a", "a"]], ",", False)
def test_arbitrary_text_gives_valid_dataset_or_input_error(load_content, rows, delimiter, transpose):
    try:
        dataset = load_content("\n".join(map(delimiter.join, rows)), transpose=transpose)
    except InputError as error:
        assert "data.csv" in str(error) and "cannot be read as" not in str(error)
    else:
        assert np.isfinite(dataset.features).all()
        assert len(set(dataset.ids)) == len(dataset.labels) == len(dataset.features)
