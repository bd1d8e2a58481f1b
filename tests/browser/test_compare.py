import csv
import re
import subprocess

from playwright.sync_api import expect

from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process
from tests.browser.driver import COMMAND

KARATE = load_builtin("karate")


def get_button(app, name):
    return app.page.get_by_role("button", name=name, exact=True)


def test_sweep_completes_and_clicked_point_opens_its_run(app):
    app.open("compare?data=karate&epochs=10&show_tab=sweep&show_models=gcn&show_values_layers=1,3")
    expect(app.main.get_by_role("cell", name="3/3")).to_have_count(2)
    with app.page.expect_download() as download:
        get_button(app, "Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    run = train_in_process(KARATE, KARATE.create_spec(epochs=10, layers=3))
    assert len(rows) == 6
    assert [float(row["test"]) for row in rows if (row["layers"], row["seed"]) == ("3", "0")] == [run.test]

    app.main.locator(".scatterlayer .point").last.click(force=True, delay=100)
    expect(app.canvas).to_have_attribute("data-run", run.spec.key)
    expect(app.main).to_contain_text(f"Test accuracy {run.test:.1%}")


def test_sweep_can_be_cancelled_and_reports_invalid_value(app):
    app.open(
        "compare?data=karate&epochs=10&show_tab=sweep&show_x=epochs&show_values_epochs=5000&show_seeds=20"
    )
    get_button(app, "Cancel").click()
    expect(get_button(app, "Resume")).to_be_visible()
    app.type_text(app.page.get_by_role("textbox", name="Values of epochs"), "2, many")
    app.page.keyboard.press("Enter")
    expect(app.main.get_by_role("alert")).to_contain_text("not 'many'")


def test_pinned_runs_are_compared_and_restored_from_url(app, create_app):
    app.open("?data=karate&epochs=10").wait_until_finished()
    get_button(app, "Pin").click()
    expect(get_button(app, "Pinned ✓")).to_be_visible()
    app.move_slider("Layers", "ArrowLeft")
    get_button(app, "Pin").click()
    expect(get_button(app, "Pinned ✓")).to_be_visible()
    app.navigate_to("Compare")
    expect(app.page.locator(".st-key-differences")).to_contain_text("Layers12")

    runs = [train_in_process(KARATE, KARATE.create_spec(epochs=10, layers=layers)) for layers in (1, 2)]
    predictions = [run.get_snapshot().outputs.argmax(1) for run in runs]
    disagreement_mask = (predictions[0] != predictions[1]).tolist()
    second_app = create_app()
    second_app.page.goto(app.page.url)
    expect(second_app.wait_until_finished().caption).to_contain_text(
        f"They disagree on {sum(disagreement_mask)} of 34 nodes"
    )
    highlight_masks = [[size > 1 for size in pane["size"]] for pane in second_app.get_panes()]
    assert any(disagreement_mask) and highlight_masks == [disagreement_mask] * 2


def test_graph_ablation_reports_that_graph_helps(app):
    app.open("compare?data=communities&homophily=0.95&epochs=10&show_seeds=3")
    expect(app.main).to_contain_text(re.compile(r"The graph helps\. .* interval \+\d"))
    expect(app.canvas).to_contain_text("rewired graph")


def test_lesson_opens_from_menu_and_answers_from_live_run(app):
    app.open("?data=karate&epochs=10")
    app.page.get_by_role("button", name="Lessons").click()
    app.page.get_by_role("link", name="Hops").click()
    card = app.page.locator(".st-key-lesson")
    expect(card).to_contain_text("member 16")
    expect(app.canvas).to_have_attribute("data-node", "16")
    expect(card).not_to_contain_text("of the 34 nodes")

    card.get_by_text("Show the answer").click()
    expect(card).to_contain_text("node 16 is 6 of the 34")  # itself, 5 and 6, and 0, 4 and 10
    app.move_slider("Layers", "ArrowLeft")
    expect(card).to_contain_text("node 16 is 3 of the 34")
    get_button(app, "Close").click()
    expect(card).to_have_count(0)


def test_launch_fails_on_invalid_lesson(tmp_path):
    (tmp_path / "mine.toml").write_text('title = "Mine"')
    arguments = [COMMAND, "--no-browser", "--port", "0", "--lessons", tmp_path]
    process = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert process.returncode == 2
    assert "mine.toml is invalid. Required fields are missing: question" in process.stderr
