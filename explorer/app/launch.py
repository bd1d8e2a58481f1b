"""The entry point of the server, for `gnn-explorer`, `gnn-explorer open` and `explorer.show`."""

import socket
from typing import Any

from explorer.config import InputError
from explorer.execution.launchers import get_shared_launcher
from explorer.training.startup import freeze_gc

DEFAULT_PORTS = range(8501, 8601)


def launch_server(host: str, port: int | None, **options: Any) -> None:
    """Call `serve` with `options`. If `port` is None, use the first free one of `DEFAULT_PORTS`."""
    port = _find_free_port(host, port)
    with freeze_gc():
        # Another process loads torch while this one loads Streamlit.
        if not get_shared_launcher().is_forking:
            from explorer.execution.scheduler import get_shared_scheduler

            get_shared_scheduler()
        from explorer.app.server import serve

    serve(host=host, port=port, **options)


def _find_free_port(host: str, requested_port: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in DEFAULT_PORTS if requested_port is None else [requested_port]:
        try:
            with socket.create_server((host, port), family=family) as probe:
                return probe.getsockname()[1]
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0]
    raise InputError(f"Cannot serve on {host}, port {port}: {reason}. Choose another --port or --host.")
