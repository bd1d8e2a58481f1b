"""`gnn-explorer inspect` and `gnn-explorer open`."""

import json
from typing import Any

import click

from explorer.cli.options import (
    DATA_HELP,
    add_data_options,
    add_json_option,
    add_model_file_option,
    add_server_options,
)


@click.command(epilog=DATA_HELP)
@add_data_options
@add_json_option
def inspect(data: str, as_json: bool, **options: Any) -> None:
    """Show how DATA was read."""
    from explorer.analysis.data_summary import describe_dataset
    from explorer.config.formatting import format_list
    from explorer.data.readers import load_dataset

    dataset = load_dataset(data, **options)
    if as_json:
        counts = {"nodes": dataset.num_nodes, "edges": dataset.num_edges}
        names = {"features": dataset.columns, "classes": dataset.classes, "notes": dataset.notes}
        click.echo(json.dumps(counts | {key: list(texts) for key, texts in names.items()}, indent=2))
        return
    click.echo(f"{dataset.name}: {describe_dataset(dataset)}")
    for title, texts in (("Features", dataset.columns), ("Classes", dataset.classes)):
        if texts:
            click.echo(f"{title}: {format_list(texts, 30)}")
    for note in filter(None, (dataset.description, *dataset.notes)):
        click.echo(f"- {note}")


@click.command("open", epilog=DATA_HELP)
@add_data_options
@add_model_file_option
@add_server_options
def open_data(data: str, file_model: str | None, no_browser: bool, **options: Any) -> None:
    """Serve the app with DATA loaded."""
    from explorer.api import show

    show(data, model=file_model, open_browser=not no_browser, **options)
