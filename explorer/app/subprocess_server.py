"""Runs the server in a child process, which is free of the caller's event loop and of torch."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from typing import Any

import cloudpickle

from explorer.app.launch import launch_server
from explorer.config import MODELS, InputError
from explorer.config.registry import BUILTIN_MODELS, store_model


def start_server_process(server_options: dict[str, Any], model: str | None) -> subprocess.Popen[bytes]:
    """Start `launch_server(**server_options)` with `model` registered, and return once it listens."""
    models = {} if model is None or model in BUILTIN_MODELS else {model: MODELS[model]}
    code = f"from {__name__} import serve_from_stdin; serve_from_stdin()"
    process = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(process.terminate)
    assert process.stdin and process.stdout
    cloudpickle.dump((server_options, models), process.stdin)
    process.stdin.flush()
    if not (startup_line := process.stdout.readline().decode()):
        raise InputError(f"The app could not be served on {server_options['host']}. Try another port.")
    print(startup_line.partition(" (")[0], flush=True)
    if server_options.get("owner_key"):
        print(process.stdout.readline().decode(), end="", flush=True)
    # A full pipe would block a worker whose model prints.
    threading.Thread(target=_print_lines, args=[process.stdout], daemon=True).start()
    return process


def serve_from_stdin() -> None:
    """Serve with the options that the parent process writes to standard input, until the parent exits."""

    def stop_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGTERM)

    server_options, models = pickle.load(sys.stdin.buffer)
    for key, info in models.items():
        store_model(key, info)
    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    launch_server(**server_options)


def _print_lines(lines: Iterable[bytes]) -> None:
    for line in lines:
        print(line.decode(errors="replace"), end="", flush=True)
