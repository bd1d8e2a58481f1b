"""The `gnn-explorer` command. Heavy imports stay inside the commands, so that --help is fast."""

import sys
from pathlib import Path
from typing import Any

import click

from explorer.cli.data import inspect, open_data
from explorer.cli.options import add_server_options, list_settings
from explorer.cli.predict import predict
from explorer.cli.sweep import sweep
from explorer.cli.train import train
from explorer.config import InputError, RunError
from explorer.config.optional import ignore_pyg_import_warning


class _CommandGroup(click.Group):
    """Reports an `InputError` with exit status 2 and a `RunError` with exit status 1."""

    def invoke(self, context: click.Context) -> Any:
        # Escape characters that the terminal cannot encode, instead of failing after training.
        if reconfigure := getattr(sys.stdout, "reconfigure", None):
            reconfigure(errors="backslashreplace")
        ignore_pyg_import_warning()
        try:
            return super().invoke(context)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=_CommandGroup,
    commands=[open_data, inspect, train, predict, sweep, list_settings],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@add_server_options
@click.option(
    "--lessons",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory of additional lessons.",
)
@click.version_option(package_name="gnn-explorer")
@click.pass_context
def main(context: click.Context, port: int | None, host: str, no_browser: bool, lessons: Path | None) -> None:
    """Watch graph neural networks train live, and look inside them. Without a command, serves the app."""
    if context.invoked_subcommand is None:
        from explorer.app.launch import launch_server

        launch_server(host, port, open_browser=not no_browser, lessons=lessons)
