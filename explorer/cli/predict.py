"""`gnn-explorer predict`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from explorer.cli.options import add_file_options, create_out_option


@click.command()
@click.argument("model")
@click.argument("data")
@create_out_option("Write predictions.csv and predictions.parquet here, not CSV to standard output.")
@add_file_options
def predict(model: str, data: str, out: Path | None, **options: Any) -> None:
    """Label the rows of DATA with a saved MODEL, without retraining.

    MODEL is the model.safetensors that `train --out` wrote, or its directory. For a model of a graph, --edges
    joins the new nodes to the old ones and to each other.
    """
    from explorer import api
    from explorer.exports.escaping import TABLE_ENCODERS, describe_escaped_text, encode_csv, iter_table_texts
    from explorer.exports.writer import OutputWriter

    table = api.predict(model, data, **options)
    for note in filter(None, [*table.attrs["notes"], describe_escaped_text(iter_table_texts(table))]):
        click.echo(note, err=True)
    if out:
        input_paths = [*filter(None, (model, data, options["edges"]))]
        writer = OutputWriter(out.expanduser(), "predict", input_paths)
        builders = {
            f"predictions{suffix}": partial(encode, table) for suffix, encode in TABLE_ENCODERS.items()
        }
        click.echo(f"Wrote {' and '.join(map(str, writer.write_files(builders)))}.", err=True)
    else:
        click.echo(encode_csv(table), nl=False)
