"""The app, used without a pointer."""

import re

import pytest
from playwright.sync_api import expect

MAX_TAB_STOPS = 120


def tab_to(app, locator, key="Tab"):
    """Press `key` until `locator` has the focus. A focus trap on the way fails the test."""
    expect(locator).to_be_attached()
    for _ in range(MAX_TAB_STOPS):
        if locator.evaluate("element => element.matches(':focus')"):
            return
        app.page.keyboard.press(key)
    raise AssertionError(f"{MAX_TAB_STOPS} presses of {key} did not reach {locator}.")


def test_keyboard_selects_nodes_seeks_exports_and_uploads(app):
    keyboard = app.open("?data=karate&epochs=10").page.keyboard
    expect(app.canvas).to_have_attribute("data-playback", "ended")
    graph = app.canvas.get_by_role("application").first
    tab_to(app, graph)
    expect(graph).to_have_css("outline-style", "solid")
    keyboard.press("ArrowRight")
    expect(app.canvas).to_contain_text("Why node")
    expect(graph).to_be_focused()  # although the first selection replaced the canvas's content
    first_node = app.get_canvas_attribute("node")
    keyboard.press("ArrowLeft")
    expect(app.canvas).not_to_have_attribute("data-node", first_node)

    tab_to(app, app.canvas.get_by_role("slider", name="Epoch"))
    keyboard.press("Home")
    keyboard.press("ArrowRight")
    expect(app.page).to_have_url(re.compile(r"epoch=1\b"))
    tab_to(app, app.main.get_by_role("radio", name="Results"))
    keyboard.press("Space")
    expect(app.main).to_contain_text("Test nodes at epoch 1")

    export_button = app.page.get_by_role("button", name="Export")
    tab_to(app, export_button, "Shift+Tab")
    keyboard.press("Enter")
    tab_to(app, app.page.get_by_test_id("stDownloadButton").get_by_role("button").first)
    with app.page.expect_download() as download:
        keyboard.press("Enter")
    assert download.value.path().stat().st_size
    keyboard.press("Escape")
    expect(export_button).to_be_focused()

    tab_to(app, app.page.get_by_role("link", name="Your data", exact=True).first, "Shift+Tab")
    keyboard.press("Enter")
    expect(app.main).to_contain_text("Your data stays")  # the page's last element
    tab_to(app, app.page.get_by_test_id("stFileUploaderDropzone").first.locator("button"))
    with app.page.expect_file_chooser() as chooser:
        keyboard.press("Enter")
    rows = "".join(f"{row % 7},{row % 5},{'ab'[row % 2]}\n" for row in range(40))
    chooser.value.set_files(
        {"name": "t.csv", "mimeType": "text/csv", "buffer": f"x,z,label\n{rows}".encode()}
    )
    expect(app.main).to_contain_text("40 rows")


@pytest.mark.parametrize(
    ("path", "menu_label", "entry_text", "expected_parameter"),
    [
        (
            "compare?show_tab=sweep&show_x=layers&show_values_layers=3",
            "Open a run",
            "GCN, layers 3",
            "layers=3",
        ),
        ("compare?show_seeds=3", "Open a run", "rewired graph", "rewire=true"),
        ("graph-network?layers=1", "Toggle a path", "Pool the edges", "pool_edges=false"),
    ],
)
def test_keyboard_activates_chart_points(app, path, menu_label, entry_text, expected_parameter):
    keyboard = app.open(f"{path}&data=karate&epochs=10").page.keyboard
    expect(app.main.locator(".scatterlayer .point").first).to_be_attached()
    expect(app.main.get_by_role("button", name="Cancel")).to_have_count(0)
    menu = app.main.get_by_role("combobox", name=menu_label)
    tab_to(app, menu)
    expect(menu.locator("..")).to_have_css("outline-style", "solid")
    keyboard.type(entry_text)
    expect(app.page.get_by_role("option").first).to_contain_text(entry_text)
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    expect(app.page).to_have_url(re.compile(f"[?&]{expected_parameter}"))
