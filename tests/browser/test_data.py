"""The data page end to end: upload, role correction, training, exports and prediction of new rows."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

HTML_ID = "<img src=x onerror=alert(1)>"


def make_messy_table(row_count, seed):
    """Return a table, and each row's true label as an exported CSV file escapes it."""
    rng = np.random.default_rng(seed)
    is_sick = rng.random(row_count) < 0.5
    return pd.DataFrame(
        {
            "Patient ID": [HTML_ID, *(f"{seed}{row:03}" for row in range(1, row_count))],
            "**a**": np.where(rng.random(row_count) < 0.03, np.nan, rng.normal(4 * is_sick).round(2)),
            "Größe": rng.normal(170 - 30 * is_sick, 8).round(1),
            "$x$": rng.normal(size=row_count).round(2),
            "Bill": is_sick * 100,
            "Befund": np.where(np.arange(row_count) % 10, np.where(is_sick, "=1+1", "well"), None),
        }
    ), np.where(is_sick, "'=1+1", "well")


def upload_file(app, label, name, content):
    file_input = app.page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input")
    file_input.set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def download_file(app, button, directory):
    with app.page.expect_download() as download:
        button.click()
    download.value.save_as(path := directory / download.value.suggested_filename)
    return path


def download_export(app, file, directory):
    return download_file(
        app, app.page.locator(f".st-key-export-{file.replace('.', '-')} button").first, directory
    )


def test_data_page_uploads_trains_exports_and_predicts_new_rows(app, create_app, tmp_path):
    table, expected_labels = make_messy_table(100, 0)
    content = ("Clinic export\n\n" + table.to_csv(sep=";", decimal=",", index=False)).encode("cp1252")
    upload_file(app.open("data"), "A table or a graph", "clinic.csv", content)
    expect(app.page.get_by_role("alert")).to_contain_text(
        "clinic.csv, row 3: this is not UTF-8 text. Use “Encoding”"
    )
    app.select_option("Encoding", "Western (cp1252)")
    app.page.get_by_role("button", name="Confirm label").click()
    expect(app.main).to_contain_text("100 rows, 3 feature columns, label “Befund” (2 classes)")
    app.page.get_by_role("button", name="Restore “Bill” as a feature").click()
    expect(app.main).to_contain_text("100 rows, 4 feature columns, label “Befund” (2 classes)")
    expect(app.main).to_contain_text("the label can be read off “Bill” alone")
    expect(app.main.get_by_role("cell", name="**a**")).to_be_visible()
    app.select_option("Ignored", "Bill")
    expect(app.main).to_contain_text("3 feature columns")

    # The selected data survives an invalid upload and a reload.
    upload_file(app, "A table or a graph", "bad.csv", b"a,b,label\n1,2,x\n3,4,5,y\n")
    expect(app.page.get_by_role("alert")).to_contain_text("bad.csv, row 3")
    app.page.reload()
    expect(app.main).to_contain_text("clinic.csv: 100 rows, 3 feature columns")
    other_app = create_app().open("data")
    expect(other_app.main).to_contain_text("Formats")
    expect(other_app.main).not_to_contain_text("clinic")

    app.page.get_by_role("button", name="Which columns are noise?").click()
    expect(app.wait_until_finished().caption).to_contain_text("Keeps 2 of 3 columns")
    bars = app.get_panes()[0]
    assert (bars["ids"][-1], bars["values"][-1]) == ("$x$", 0)

    app.page.get_by_role("button", name="Export").click()
    predictions = pd.read_csv(download_export(app, "predictions.csv", tmp_path), dtype=str)
    assert list(predictions["id"]) == list(table["Patient ID"])
    assert list(predictions["label"].isna()) == list(table["Befund"].isna())
    assert (predictions["prediction"] == expected_labels).mean() > 0.9
    assert "Learned graph" in download_export(app, "picture.svg", tmp_path).read_text("utf-8")
    report, model = (download_export(app, file, tmp_path) for file in ("report.html", "model.safetensors"))

    table, expected_labels = make_messy_table(20, 1)
    app.open("data?show_job=predict")
    upload_file(app, "Saved model", model.name, model.read_bytes())
    upload_file(
        app, "New rows", "next.csv", table.drop(columns=["Befund", "Bill"]).to_csv(index=False).encode()
    )
    predictions = pd.read_csv(
        download_file(app, app.page.get_by_role("button", name="Download predictions"), tmp_path)
    )
    assert (predictions["prediction"] == expected_labels).mean() >= 0.9
    expect(app.main.get_by_role("cell", name=HTML_ID)).to_be_visible()

    other_app.page.goto(report.as_uri())
    expect(other_app.page.locator(".js-plotly-plot").first).to_contain_text("Größe")
    other_app.page.locator("iframe").scroll_into_view_if_needed()
    canvas = other_app.page.frame_locator("iframe").locator("canvas")
    expect(canvas).to_be_visible()
    assert canvas.evaluate(
        """async canvas => {
          await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
          return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
        }"""
    )


def test_weak_label_blocks_training_until_confirmed_and_warnings_follow_the_data(app):
    table = (
        make_messy_table(60, 1)[0].assign(ward=["north", "south"] * 30).rename(columns={"Befund": "result"})
    )
    upload_file(app.open("data"), "A table or a graph", "wards.csv", table.to_csv(index=False).encode())
    expect(app.main).to_contain_text("Which column of")
    expect(app.page).to_have_url(re.compile("data="))
    app.open(f"gcn?data={app.parameters['data']}")
    expect(app.main).to_contain_text("the label “result” is an unconfirmed guess")
    app.page.get_by_role("button", name="Choose the label").click()
    app.page.get_by_role("button", name="Confirm label").press("Enter")
    expect(app.main).to_contain_text("label “result” (2 classes)")
    app.page.get_by_role("button", name="Train any model").click()
    app.wait_until_finished().page.reload()
    expect(app.wait_until_finished().main).to_contain_text(
        "Warning: left out “Bill”: it re-encodes the label."
    )
