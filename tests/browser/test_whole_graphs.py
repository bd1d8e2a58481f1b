import pandas as pd
from playwright.sync_api import expect

import explorer
from tests.browser.test_data import download_file, upload_file


def test_playground_trains_explains_and_saves_a_pooled_model(app, tmp_path):
    app.open("?data=motifs&model=gcn&epochs=10&size=60").wait_until_finished()
    run = explorer.train("motifs", "gcn", epochs=10, size=60)
    expect(app.main).to_contain_text(f"Test accuracy {run.test:.1%}")
    expect(app.main).to_contain_text("random forest")
    app.page.locator(".st-key-worst-errors button").first.press("Enter")
    expect(app.page.locator(".st-key-explanation")).to_contain_text("edge")
    app.page.reload()
    expect(app.page.locator(".st-key-explanation")).to_contain_text("edge")

    molecules = pd.DataFrame({"smiles": ["C" * size for size in range(1, 21)], "y": range(20)})
    explorer.save(explorer.train(molecules, task="graph_regression", epochs=2), path := tmp_path / "model")
    app.open("data?show_job=predict")
    upload_file(app, "Saved model", "model.safetensors", path.read_bytes())
    upload_file(app, "New rows", "new.csv", b"name,smiles\nbroken,C1\nethane,CC\n")
    expect(app.main).to_contain_text("1 graph labelled")
    button = app.page.get_by_role("button", name="Download predictions")
    assert pd.read_csv(download_file(app, button, tmp_path))["prediction"].isna().tolist() == [True, False]
    app.open("links?data=karate&model=graphnet&epochs=25").wait_until_finished()
    expect(app.main).to_contain_text("Likeliest missing links")
