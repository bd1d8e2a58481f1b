import re

import pandas as pd
from playwright.sync_api import expect

from explorer.analysis.full_graph import get_full_graph
from explorer.analysis.links import compute_link_scores, suggest_links
from explorer.data.dataset import TEST
from explorer.data.datasets.registry import load_builtin
from explorer.panels.links.analysis import find_nearest_nodes, get_training_sample
from explorer.training.run import train_in_process

KARATE = load_builtin("karate")


def test_links_page_shows_suggestions_and_embedding_of_clicked_node(app):
    app.open("links?data=karate&epochs=25").wait_until_finished()
    run = train_in_process(KARATE, KARATE.create_spec(task="link", epochs=25))
    edge_index, is_edge = run.data.held_out_pairs[TEST]
    recovered_count = (compute_link_scores(run.get_snapshot().outputs, edge_index[:, is_edge]) > 0.5).sum()

    expect(app.caption).to_contain_text(f"{recovered_count} of 8 test edges")
    expect(app.main).to_contain_text(f"Test AUC {run.test:.3f}")
    expect(app.main).to_contain_text(re.compile(r"common neighbours \d.* Adamic-Adar \d"))
    app.page.get_by_text("Precision and recall").click()
    expect(app.main.locator(".xtitle")).to_have_text("recall")
    app.click_canvas("16")
    name_cells = app.page.locator(".data-table").last.locator("td:first-child")
    expect(name_cells).to_have_text(
        list(map(str, suggest_links(get_full_graph(run), run.get_snapshot().outputs, 16, 6)[1]))
    )
    app.page.get_by_role("button", name="Export").click()
    with app.page.expect_download() as download:
        app.page.locator(".st-key-export-suggested_links-csv button:visible").press("Enter")
    exported = pd.read_csv(download.value.path()).query("source == 16")
    assert list(map(str, exported["target"][:6])) == name_cells.all_inner_texts()
    app.page.keyboard.press("Escape")

    with app.expect_new_run():
        app.select_option("Task", "Unsupervised embedding")
    app.wait_until_finished()
    run = train_in_process(KARATE, KARATE.create_spec(task="embedding", epochs=25))
    walk, negatives = run.analyze(run.get_snapshot(), get_training_sample, 16, run.best_epoch)

    expect(app.caption).to_contain_text(" → ".join(map(str, walk)))
    for pane in app.get_panes():
        assert {node for node, has_cross in enumerate(pane["cross_mask"]) if has_cross} == set(negatives)
    expect(name_cells).to_have_text(list(map(str, find_nearest_nodes(run.get_snapshot().outputs, 16, 6)[0])))
    expect(app.main).to_contain_text("raw features")
