import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from explorer.config import InputError
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.datasets.downloads import DOWNLOAD_SOURCES, DownloadSource, fetch_dataset

CONTENT = b"0 1\n" * 1000


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.content)


@pytest.fixture
def file_server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.content = CONTENT
        checksums = {"edges.txt": hashlib.sha256(CONTENT).hexdigest()}
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(DOWNLOAD_SOURCES, "toy", DownloadSource(url, checksums))
        monkeypatch.setenv("GNN_EXPLORER_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("content", "message"),
    [(CONTENT[:99], "could not be downloaded"), (CONTENT[::-1], "failed its SHA-256 check")],
    ids=["truncated", "corrupt"],
)
def test_fetch_dataset_discards_invalid_download(file_server, tmp_path, content, message):
    file_server.content = content
    with pytest.raises(InputError, match=message):
        fetch_dataset("toy")
    assert not list((tmp_path / "cache" / "toy").iterdir())


def test_fetch_dataset_replaces_corrupt_file_and_reports_network_failure(file_server):
    (fetch_dataset("toy") / "edges.txt").write_bytes(b"broken")
    assert (fetch_dataset("toy") / "edges.txt").read_bytes() == CONTENT
    file_server.shutdown()
    file_server.server_close()
    (fetch_dataset("toy") / "edges.txt").unlink()
    with pytest.raises(InputError, match=r"toy needs the file edges\.txt.*embedded data sets work"):
        fetch_dataset("toy")


def test_fetch_dataset_reports_unwritable_cache_directory(file_server, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="is not writable"):
        fetch_dataset("toy")


@pytest.mark.parametrize(
    ("name", "counts"),
    [("cora", (2708, 5278, 1433, 140, 500, 1000)), ("citeseer", (3327, 4552, 3703, 120, 500, 1000))],
)
def test_planetoid_graph_has_published_sizes(load_downloaded, name, counts):
    data = load_downloaded(name)
    split_sizes = [(data.split == split).sum() for split in (TRAIN, VALIDATION, TEST)]
    assert (data.num_nodes, data.num_edges, len(data.columns), *split_sizes) == counts
