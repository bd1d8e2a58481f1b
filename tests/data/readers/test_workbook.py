import datetime
import io

import openpyxl
import pytest

from explorer.config import InputError

ROWS = [[f"P{index // 3}", index * 7 % 11, index % 4, "ab"[index // 3 % 2]] for index in range(36)]


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in [["patient_id", "left", "right", "label"], *ROWS]:
        sheet.append(row)
    return sheet


@pytest.fixture
def load_sheet(load_content, sheet):
    def save_and_load(**options):
        sheet.parent.save(stream := io.BytesIO())
        return load_content(stream.getvalue(), "data.xlsx", **options)

    return save_and_load


def test_merged_cells_share_their_value_except_in_a_title(sheet, load_sheet):
    sheet.insert_rows(1)
    sheet["A1"] = "Study"
    for cell_range in ["A1:D1", "B4:C4", *(f"A{row}:A{row + 2}" for row in range(3, 39, 3))]:
        sheet.merge_cells(cell_range)
    dataset = load_sheet()
    assert (dataset.num_nodes, len(set(dataset.groups))) == (36, 12)
    assert dataset.features[1].tolist() == [7, 7]
    assert "Gave 25 merged cells the value of the range's first cell." in dataset.notes


def test_formulas_without_values_are_rejected_unless_ignored(sheet, load_sheet):
    sheet.append(["Total", "=SUM(B2:B37)"])
    assert load_sheet().num_nodes == 36
    sheet["E1"] = "sum"
    for row in range(2, 38):
        sheet[f"E{row}"] = f"=B{row}+C{row}"
    with pytest.raises(InputError, match=r"formulas without saved values in “sum”.*--ignore"):
        load_sheet()
    assert load_sheet(ignore="sum").columns == ["left", "right"]


def test_dates_times_and_errors_are_read(sheet, load_sheet):
    sheet["B3"] = "#DIV/0!"
    sheet["E1"], sheet["F1"] = "day", "time"
    for index in range(36):
        sheet[f"E{index + 2}"] = datetime.datetime(1970, 1, 1) + datetime.timedelta(hours=12 * index)
        sheet[f"F{index + 2}"] = datetime.time(1, index)
    assert load_sheet().features[1].tolist() == [5, 1, 0.5, 3660]


def test_distant_cell_is_rejected_before_the_sheet_is_allocated(sheet, load_sheet):
    sheet["ZZ80000"].number_format = "0.0"
    assert load_sheet().num_nodes == 36
    sheet["ZZ80000"] = 1
    with pytest.raises(InputError, match="last cell of the sheet “Sheet”, has 56,160,000 cells"):
        load_sheet()
