import asyncio
import os
import subprocess
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from explorer.app import server
from explorer.app.hosts import get_allowed_hosts
from explorer.app.session import Session
from explorer.data.datasets.registry import load_builtin
from explorer.execution.sweep import Sweep
from explorer.storage.uploads import store_upload


def test_server_defers_plotly_dependencies_to_first_script_run_and_never_imports_torch():
    code = """
import sys
from explorer.app import server
def print_modules():
    print(*sorted({"torch", "pandas", "PIL.Image"} & set(sys.modules)))
print_modules()
server.render_app = print_modules
server._run_script()
"""
    at_import, at_render = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert not {"pandas", "torch"} & set(at_import.split())
    assert at_render == "PIL.Image pandas"


def test_shared_sweep_runs_until_last_session_unsubscribes():
    class StalledExecutor(Executor):
        def submit(self, *job):
            return Future()

    karate, (first, second, third) = load_builtin("karate"), (Session() for _ in range(3))
    specs = (karate.create_spec(),)
    for session in (first, second, third):
        session.subscribe_sweep("runs", specs, lambda: Sweep(StalledExecutor(), karate, specs))
    shared_sweep = first.sweeps["runs"]
    assert second.sweeps["runs"] is third.sweeps["runs"] is shared_sweep

    first.pause_sweep("runs")
    second.close()
    assert first.sweeps["runs"].is_cancelled
    assert shared_sweep.is_running
    third.close()
    assert shared_sweep.is_cancelled
    first.close()


@pytest.mark.parametrize(
    ("host", "variable", "expected_additions"),
    [
        ("localhost", "", set()),
        ("::1", "", set()),
        ("127.0.0.2", "a.example, *.b.example", {"127.0.0.2", "a.example", "*.b.example"}),
        ("0.0.0.0", "a.example", {"0.0.0.0", "a.example"}),
        ("0.0.0.0", "", None),
        ("::", "", None),
    ],
)
def test_hosts_are_restricted_on_loopback_or_when_configured(monkeypatch, host, variable, expected_additions):
    monkeypatch.setenv("GNN_EXPLORER_ALLOWED_HOSTS", variable)
    expected = set() if expected_additions is None else {"localhost", "127.0.0.1", "::1", *expected_additions}
    assert set(get_allowed_hosts(host)) == expected


def test_uploads_expire_while_the_server_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("GNN_EXPLORER_UPLOADS", str(tmp_path))
    monkeypatch.setattr(server, "EXPIRY_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(server, "get_shared_scheduler", Mock())
    monkeypatch.setattr(server.st, "App", app_class := Mock())
    server.serve("127.0.0.1", 0, open_browser=False)

    async def expire_two_uploads():
        async with app_class.call_args.kwargs["lifespan"](None), asyncio.timeout(20):
            for _ in range(2):
                os.utime(tmp_path / f"{store_upload(load_builtin('karate'), 'owner')}.upload", (0, 0))
                while list(tmp_path.iterdir()):
                    await asyncio.sleep(0.01)

    with ThreadPoolExecutor() as executor:  # Playwright may have left an event loop in the main thread.
        executor.submit(asyncio.run, expire_two_uploads()).result()
    assert not list(tmp_path.iterdir())
