"""The app resumes after a dropped WebSocket or a server restart, here under `server.baseUrlPath`."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from explorer.data.datasets.registry import load_builtin
from tests.browser.driver import start_server

KARATE = load_builtin("karate")
BASE_PATH_ENVIRONMENT = {"STREAMLIT_SERVER_BASE_URL_PATH": "tools/gnn"}
RECORD_SOCKET_SCRIPT = """window.WebSocket = class extends WebSocket {
  constructor(...args) { super(...args); window.lastSocket = this; }
}"""
RECORD_STATES_SCRIPT = """root => {
  window.states = [];
  const observer = new MutationObserver(() => states.push(root.dataset.state));
  observer.observe(root, { attributeFilter: ["data-state"] });
}"""


def move_slider_and_expect_layers(app, key, layers):
    app.move_slider("Layers", key)
    expect(app.canvas).to_have_attribute("data-run", KARATE.create_spec("mpnn", epochs=10, layers=layers).key)
    assert app.parameters["layers"] == str(layers)


def test_app_under_base_path_resumes_after_dropped_socket_and_restart(create_app):
    with start_server(**BASE_PATH_ENVIRONMENT) as server:
        assert server.launch_url == server.url + "tools/gnn/"
        app = create_app(server.launch_url)
        app.page.add_init_script(RECORD_SOCKET_SCRIPT)
        app.page.goto(server.launch_url.rstrip("/") + "?data=karate&model=mpnn&epochs=10")
        app.wait_until_finished().navigate_to("Message passing")
        expect(app.main.frame_locator("iframe").locator("canvas")).to_be_visible()  # from /explorer/vis
        assert urlsplit(app.page.url).path == "/tools/gnn/message-passing"
        app.page.get_by_role("button", name="Pin", exact=True).click()
        expect(app.page.get_by_role("button", name="Pinned ✓")).to_be_visible()

        app.canvas.evaluate(RECORD_STATES_SCRIPT)
        app.page.evaluate("lastSocket.close()")
        app.page.wait_for_function("states.includes('disconnected') && states.at(-1) === 'done'")
        move_slider_and_expect_layers(app, "ArrowRight", 3)
        app.click_canvas("16")
        expect(app.main).to_contain_text("Node 16:")
        epoch = app.drag_timeline(0.2)
        history_length = app.page.evaluate("history.length")

    expect(app.canvas).to_have_attribute("data-state", "disconnected")
    expect(app.caption).to_contain_text("Disconnected")
    with start_server(port=urlsplit(server.url).port, **BASE_PATH_ENVIRONMENT):
        expect(app.canvas).to_have_attribute("data-state", "paused")
        expect(app.canvas).to_have_attribute("data-epoch", str(epoch))
        expect(app.caption).to_contain_text("node 16")
        assert app.page.evaluate("history.length") == history_length
        move_slider_and_expect_layers(app, "ArrowLeft", 2)
        expect(app.page.get_by_role("button", name="Pinned ✓")).to_be_visible()
        app.page.go_back()
        expect(app.canvas).to_have_attribute("data-epoch", str(epoch))
