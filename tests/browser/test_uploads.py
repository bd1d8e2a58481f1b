"""Upload ownership across reloads and restarts, and Host header validation."""

import http.client
from urllib.parse import urlsplit

from playwright.sync_api import expect

from explorer.data.datasets.example_files import generate_customer_file
from tests.browser.driver import start_server
from tests.browser.test_data import upload_file


def get_status(url, path, headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_loopback_server_rejects_other_host_headers(server):
    websocket_headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    websocket_headers["Sec-WebSocket-Key"] = "A" * 22 + "=="
    for path, headers, expected_status in (
        ("/", {}, 200),
        ("/explorer/canvas/canvas.js", {}, 200),
        ("/explorer/vis/vis-network.css", {}, 200),
        ("/explorer/frames/none?cached=&target=0&until=0", {}, 204),
        ("/_stcore/stream", websocket_headers, 101),
    ):
        for host in ("localhost:8501", "127.0.0.1", "[::1]:8501"):
            assert get_status(server.url, path, headers | {"Host": host}) == expected_status
        for host in ("other.example", "localhost.other.example"):
            assert get_status(server.url, path, headers | {"Host": host}) == 403


def test_only_the_owner_manages_an_upload_across_a_reload_and_a_restart(create_app, tmp_path):
    upload_directory = tmp_path / "uploads"
    environment = {
        "GNN_EXPLORER_UPLOADS": str(upload_directory),
        "GNN_EXPLORER_ALLOWED_HOSTS": "proxy.example",
    }
    rows = [f"{index * 7 % 31}.5,{index % 5},private{index % 3},{'ab'[index % 2]}" for index in range(30)]
    content = "\n".join(["age,dose,private_ward,label", *rows]).encode()
    with start_server(**environment) as server:
        assert get_status(server.url, "/", {"Host": "proxy.example"}) == 200
        owner = create_app(server.url).open("data")
        upload_file(owner, "A table or a graph", "clinic.csv", content)
        expect(owner.main).to_contain_text("3 feature columns")
        owner.select_option("Ignored", "private_ward")
        expect(owner.main).to_contain_text("2 feature columns")
        (upload_path,) = upload_directory.glob("*.upload")
        owner.page.reload()
        expect(owner.page.get_by_role("button", name="Delete this upload")).to_be_visible()
        expect(owner.main).to_contain_text("private_ward")

        guest = create_app(server.url).open(f"data?data={upload_path.stem}&owner_key={'0' * 32}")
        expect(guest.main).to_contain_text("Nobody can list them")
        expect(guest.main).to_contain_text("2 feature columns")
        expect(guest.main).not_to_contain_text("private")
        expect(guest.page.get_by_role("button", name="Delete")).to_have_count(0)
        original_content = upload_path.read_bytes()
        guest.select_option("Ignored", "dose")
        expect(guest.main).to_contain_text("1 feature column,")
        expect(guest.main).not_to_contain_text("private")
        guest.page.get_by_role("button", name="Delete this upload").click()  # the guest's copy
        expect(guest.main).to_contain_text("Formats")
        assert upload_path.read_bytes() == original_content
        guest.page.close()
        owner.page.goto("about:blank")

    (tmp_path / "customers.csv").write_bytes(generate_customer_file().content)
    with start_server("open", "customers.csv", "--label", "plan", cwd=tmp_path, **environment) as server:
        owner.base_url = server.url
        owner.page.goto(server.launch_url)
        assert set(owner.parameters) >= {"data"} and "owner_key" not in owner.parameters
        owner.open("data").page.get_by_role("button", name="Delete my uploads (2)").click()
        expect(owner.page.get_by_role("button", name="Delete")).to_have_count(0)
        assert not list(upload_directory.iterdir())
        owner.page.close()
