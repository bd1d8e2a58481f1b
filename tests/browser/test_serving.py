import os
import signal
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.browser.driver import COMMAND, run_feature_selection_workflow, start_server

PROJECT_DIRECTORY = Path(__file__).parents[2]


def install_wheel(directory):
    """Install the wheel into a new environment that reuses the dependencies of this one."""
    uv = [sys.executable, "-m", "uv", "--offline"]
    build = [*uv, "build", "--wheel", "--no-build-isolation", "--python", sys.executable]
    subprocess.run([*build, "--out-dir", directory, PROJECT_DIRECTORY], check=True, capture_output=True)
    venv.create(directory / "env")
    install = [*uv, "pip", "install", "--python", directory / "env/bin/python", "--no-deps"]
    subprocess.run([*install, *directory.glob("*.whl")], check=True)
    (site_packages,) = directory.glob("env/lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return directory / "env/bin/gnn-explorer"


def test_installed_wheel_serves_app_survives_worker_crash_and_exits_cleanly(create_app, tmp_path):
    with start_server(command=install_wheel(tmp_path), cwd=tmp_path) as server:
        app = create_app(server.url, color_scheme="dark")
        run_feature_selection_workflow(app)
        expect(app.page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(20, 22, 28)")

        app.open("?data=karate&epochs=3000")
        expect(app.canvas).to_have_attribute("data-playback", "playing")
        for child in psutil.Process(server.pid).children(recursive=True):  # the fork server and the workers
            if "LokyProcess" in " ".join(child.cmdline()):
                child.kill()
        expect(app.main).to_contain_text("the best on validation data")

        app.move_slider("Hidden units")
        processes = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
        os.kill(server.pid, signal.SIGINT)
        assert server.wait(60) == 0
        _, remaining_processes = psutil.wait_procs(processes, timeout=3)
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in remaining_processes)


def test_occupied_port_gives_one_line_error():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = subprocess.run(
            [COMMAND, "--no-browser", "--port", str(port)], capture_output=True, text=True
        )
    assert result.returncode == 2
    assert result.stderr.splitlines() == [
        f"Error: Cannot serve on 127.0.0.1, port {port}: Address already in use. "
        "Choose another --port or --host."
    ]
