"""From a SMILES upload to an explained prediction."""

import re

import pandas as pd
from playwright.sync_api import expect

import explorer
from tests.browser.test_data import upload_file

GROUPS = {"O": 2.0, "N": 1.0, "Cl": -1.0, "C#N": 0.5, "c1ccccc1": -2.0, "C(=O)O": 3.0}


def test_smiles_upload_is_drawn_edited_and_explained(app, tmp_path):
    rows = [
        (f"m{size}{index}", "C" * size + group, effect - size / 2, effect - size / 3)
        for size in range(2, 8)
        for index, (group, effect) in enumerate(GROUPS.items())
    ]
    table = pd.DataFrame([*rows, ("bad", "C(", 0, 0)], columns=["name", "smiles", "predicted", "measured"])
    table.to_csv(path := tmp_path / "molecules.csv", index=False)
    app.open("data")
    upload_file(app, "A table or a graph", path.name, path.read_bytes())
    expect(app.main).to_contain_text("empty or invalid: 38")
    app.main.get_by_role("button", name="Confirm label").click()
    expect(app.main).to_contain_text("36 molecules")
    app.main.get_by_role("button", name="Predict whole graphs").click()
    expect(app.canvas).to_contain_text("Test graphs")
    url = f"graph-network?data={app.parameters['data']}&epochs=8"

    app.open(f"{url}&node=m23:0&show_view=edit").wait_until_finished()
    app.main.get_by_text("S", exact=True).click()
    expect(app.main).to_contain_text("Type of S 0")
    expect(app.page).to_have_url(re.compile("show_edits="))
    first_edits = app.parameters["show_edits"]
    app.open(f"{url}&node=m24:0&show_view=edit&show_edits={first_edits}").wait_until_finished()
    app.main.get_by_text("N", exact=True).click()
    expect(app.main).to_contain_text("Type of N 0")
    app.main.get_by_text("States", exact=True).click()
    expect(app.canvas).to_contain_text("Input, edited")
    expect(app.page).to_have_url(re.compile(re.escape(first_edits.rpartition("~")[2]) + "_"))

    app.main.get_by_text("Explanation", exact=True).click()
    expect(app.canvas).to_contain_text("Why m24")
    app.page.reload()
    expect(app.canvas).to_contain_text("Why m24")
    run = explorer.train(explorer.load(path, label="measured"), "graphnet", epochs=8)
    explanation = explorer.explain_prediction(run, graph="m24")
    panel = app.page.locator(".st-key-explanation")
    expect(panel).to_contain_text(f"{explanation.fidelity.prediction:.4g}")
    expect(panel).to_contain_text("Bonds")
    expect(panel.locator(".js-plotly-plot").nth(1)).to_contain_text(
        f"{explanation.nodes['attribution'][0]:+.2g}"
    )
    assert sorted(app.get_panes()[1]["edge_order"]) == [1, 1, *[1.5] * 6]
