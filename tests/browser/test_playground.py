import re

from playwright.sync_api import expect

from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process
from explorer.visualization.formatting import format_interval


def test_playground_matches_library_results(app):
    app.open("?data=karate&epochs=50").wait_until_finished()
    run = train_in_process(load_builtin("karate"), load_builtin("karate").create_spec(epochs=50))

    assert app.get_canvas_attribute("run") == run.spec.key
    assert app.get_canvas_attribute("epoch") == str(run.best_epoch)
    interval = format_interval(run, run.test_interval)
    expect(app.main).to_contain_text(f"Test accuracy {run.test:.1%}{interval} at epoch {run.best_epoch}")
    expect(app.main).to_contain_text(re.compile(r"label propagation \d"))

    epoch = app.drag_timeline(0)
    graph_pane, hidden_pane = app.get_panes()
    assert (
        graph_pane["ring"] == hidden_pane["ring"] == run.get_snapshot(epoch).outputs.argmax(axis=1).tolist()
    )
    expect(app.main).to_contain_text("Test nodes at epoch 0")
    error_button = app.page.locator(".st-key-worst-errors button").first
    name = error_button.inner_text().partition(":")[0]
    error_button.click()
    expect(app.canvas).to_have_attribute("data-node", name)


def test_selection_and_zoom_survive_retraining_and_url_restores_state(app, create_app):
    app.open("?data=karate&epochs=50").wait_until_finished()
    app.click_canvas("11")
    expect(app.main).to_contain_text("Node 11: is Mr. Hi")
    expect(app.canvas).to_contain_text("Why node 11")
    explanation_position = app.get_position("11")
    app.page.get_by_role("radio", name="Results").click()
    expect(app.main).to_contain_text("Test nodes at epoch")
    expect(app.canvas).to_contain_text("Hidden states")
    assert app.get_position("11") == explanation_position
    app.wait_until_finished().page.mouse.move(*app.get_position("11"))
    app.page.mouse.wheel(0, -300)
    app.page.wait_for_function(
        "document.querySelector('[data-testid=stage]').canvas.panes[0].camera.zoom > 1"
    )
    position = app.get_position("5")

    app.move_slider("Hidden units")
    expect(app.main).to_contain_text("previous run")
    with app.expect_new_run():
        app.canvas.get_by_role("button", name="Reseed").click()
    app.wait_until_finished()
    assert app.get_canvas_attribute("node") == "11"
    assert app.get_position("5") == position

    epoch = app.drag_timeline(0.3)
    assert (
        app.parameters.items() >= {"data": "karate", "seed": "1", "node": "11", "epoch": str(epoch)}.items()
    )
    other_app = create_app()
    other_app.page.goto(app.page.url)
    for name in ("run", "epoch", "node", "state"):
        expect(other_app.canvas).to_have_attribute(f"data-{name}", app.get_canvas_attribute(name))
    assert other_app.get_panes() == app.get_panes()

    previous_run_key = other_app.get_canvas_attribute("run")
    other_app.move_slider("Layers")
    other_app.page.go_back()
    expect(other_app.canvas).to_have_attribute("data-run", previous_run_key)


def test_canvas_supports_pause_step_and_keyboard(app):
    app.open("?data=communities&epochs=5000&layers=4&hidden=128")  # must outlast the click on Pause
    expect(app.canvas).to_have_attribute("data-run", re.compile("."))
    app.canvas.get_by_role("button", name="Pause").click()
    expect(app.canvas).to_have_attribute("data-state", "paused")
    paused_epoch = app.get_canvas_attribute("epoch")
    app.page.wait_for_function("document.querySelector('[data-testid=stage]').canvas.stream.isComplete")
    app.canvas.get_by_role("button", name="Step forward").click()
    expect(app.canvas).not_to_have_attribute("data-epoch", paused_epoch)
    app.canvas.get_by_role("slider", name="Epoch").press("ArrowLeft")
    expect(app.canvas).to_have_attribute("data-epoch", paused_epoch)
    expect(app.main).to_contain_text("The result comes at the end")

    app.type_text(app.canvas.get_by_label("Find by name"), "137")
    app.page.keyboard.press("Enter")
    expect(app.main).to_contain_text("Node 137:")
    search_field = app.canvas.get_by_label("Find by name")
    for key in ("Tab", "Shift+Tab"):
        search_field.press(key)
        expect(search_field).not_to_be_focused()
    app.canvas.get_by_role("application").first.press("ArrowLeft")
    expect(app.canvas).not_to_have_attribute("data-node", "137")


def test_invalid_parameters_and_divergence_are_reported(app):
    app.open(
        "?data=karate&layers=99&model=<b>x&colour=red&node=nobody&epoch=-1&epochs=10"
    ).wait_until_finished()
    for expected_message in (
        "layers must be",
        "not '<b>x'",
        "no setting called 'colour'",
        "no node called",
        "epoch must",
    ):
        expect(app.main).to_contain_text(expected_message)

    app.open("?data=karate&lr=1000&layers=16&normalisation=adjacency")
    expect(app.caption).to_contain_text("Training diverged")
    with app.expect_new_run():
        app.page.get_by_role("button", name="Reset this page").click()
    expect(app.canvas).to_have_attribute("data-state", "done")

    app.open("?data=../../etc/passwd")
    expect(app.main.get_by_role("alert")).to_be_visible()
    app.select_option("Data", "Karate club")
    expect(app.canvas).to_have_attribute("data-state", "done")
