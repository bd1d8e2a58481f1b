"""Options that several commands share, and `gnn-explorer settings`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from explorer.config import MODELS, SETTINGS, TASKS, InputError

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _compose_decorators(*decorators: Decorator) -> Decorator:
    def decorate_command(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate_command


def _create_column_option(flag: str, help: str, multiple: bool = False) -> Decorator:
    return click.option(flag, metavar="COLUMN", help=help, multiple=multiple)


def create_out_option(help: str) -> Decorator:
    return click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help=help)


def parse_key_values(
    context: click.Context, option: click.Parameter, arguments: tuple[str, ...]
) -> dict[str, str]:
    """A click callback that converts repeated KEY=VALUE options to a dictionary."""
    values = {}
    for text in arguments:
        key, separator, value = text.partition("=")
        key = key.strip().replace("-", "_")
        if not separator:
            raise InputError(f"{option.opts[0]} takes {option.metavar}, such as epochs=100, not {text!r}.")
        if key in ("seed", "model", "task", "strict"):
            raise InputError(f"{key} is not a setting. `gnn-explorer settings` lists them.")
        values[key] = value
    return values


def _register_model_file(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """A click callback that returns the key of the model in a file."""
    if value is None:
        return None
    from explorer.training.user_models.factories import register_model_file

    return register_model_file(value)


# fmt: off
add_file_options = _compose_decorators(
    click.option("--edges", metavar="FILE", help="A list of edges between the rows of DATA."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook. Default: the first with a table."),
    click.option("--transpose", is_flag=True, help="The file has one sample per column."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--encoding", metavar="NAME", help="The encoding of non-Unicode text, such as cp1252."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if 1,234 is unclear."),
    _create_column_option("--id", "The column that identifies a row."),
    _create_column_option("--smiles", "Read molecules from this column; '' for a plain table."),
    _create_column_option("--graph-id", "The column that assigns nodes and edges to graphs; '' for none."),
    _create_column_option("--weight", "The edges' weights; '' for none."),
)

# The command receives these as keyword arguments, with the names that `explorer.load` takes.
add_data_options = _compose_decorators(
    click.argument("data"),
    _create_column_option("--label", "The column to predict; '' for none. Default: guessed, and reported."),
    click.option("--label-type", type=click.Choice(["classes", "number"]), help="The label's type."),
    _create_column_option("--ignore", "Exclude this column. May be repeated.", multiple=True),
    _create_column_option("--feature", "Always include this column. May be repeated.", multiple=True),
    _create_column_option("--categorical", "Read this column as categories. May be repeated.", multiple=True),
    _create_column_option("--names", "Node names to display instead of the ids."),
    _create_column_option("--split-column",
                          "A column of train, val and test. Default: 60/20/20, drawn by the seed."),
    _create_column_option("--group", "Rows with the same value here stay in one split."),
    click.option("--kind", type=click.Choice(["table", "edges", "adjacency"]),
                 help="Whether DATA lists rows or edges, or DATA or --edges is an adjacency matrix."),
    click.option("--bipartite/--no-bipartite", default=None,
                 help="Whether sources and targets are different kinds of node. Default: inferred."),
    click.option("--directed/--undirected", default=None,
                 help="Whether messages pass only from an edge's source to its target. Default: undirected."),
    add_file_options,
)

add_task_option = click.option("--task", metavar="|".join(TASKS),
                               help="Default: the first that fits the data.")
add_model_file_option = click.option(
    "--model-file", "file_model", metavar="FILE.py:NAME", callback=_register_model_file,
    help="Run this Python file, and use its NAME(in_channels, out_channels), which returns a PyG module.")
add_set_option = click.option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True, callback=parse_key_values,
    help="Such as epochs=100. May be repeated. See `gnn-explorer settings`.")
add_json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

add_server_options = _compose_decorators(
    click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 8501, if it is free."),
    click.option("--host", default="127.0.0.1", show_default=True,
                 help="The address to listen on. Anyone who can reach it can use the app."),
    click.option("--no-browser", is_flag=True, help="Do not open a browser."),
)
# fmt: on

DATA_HELP = (
    "DATA is a file (CSV, TSV, xlsx, Parquet, an edge list, GraphML, GEXF, GML, node-link JSON, npz) "
    "or a collection of graphs (a table of SMILES, a TU directory or zip), "
    "or a built-in, such as karate, cora or wine."
)


@click.command("settings")
@click.option("--model", type=click.Choice(list(MODELS)), help="Only the settings specific to this model.")
def list_settings(model: str | None) -> None:
    """List the settings that --set takes."""
    settings = [SETTINGS[key] for key in (MODELS[model].setting_keys if model else SETTINGS)]
    formatter = click.HelpFormatter()
    formatter.write_dl(
        [(setting.key, f"{setting.help} Takes {setting.allowed_values_text}.") for setting in settings]
    )
    click.echo(formatter.getvalue(), nl=False)
