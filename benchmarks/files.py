"""CPU seconds to read each file format, to reject input over a limit, and to write each export."""

import gzip
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import explorer
from benchmarks.costs import measure_cpu_time
from benchmarks.measurement import Measurement
from explorer.data.readers import load_dataset
from explorer.data.readers.files import InputFile
from explorer.exports.catalog import list_all_exports
from explorer.exports.styling import ImageStyle


def generate_table(num_rows: int, num_columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=num_rows)
    numbers = (rng.normal(size=(num_rows, num_columns)) + labels[:, None]).round(4)
    return pd.DataFrame(numbers).add_prefix("x").assign(label=np.array(list("abc"))[labels])


def create_edge_list(num_nodes: int, num_edges: int) -> InputFile:
    pairs = pd.DataFrame(np.random.default_rng(0).integers(num_nodes, size=(num_edges, 2)))
    return InputFile("edges.txt", pairs.to_csv(sep=" ", header=False, index=False).encode())


def create_table_file(suffix: str, num_rows: int, num_columns: int, **csv: Any) -> InputFile:
    frame = generate_table(num_rows, num_columns)
    write = {"csv": partial(frame.to_csv, **csv), "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix]
    write(stream := io.BytesIO(), index=False)
    return InputFile(f"table.{suffix}", stream.getvalue())


def create_graph_file(suffix: str, num_nodes: int, num_edges: int) -> InputFile:
    graph = nx.gnm_random_graph(num_nodes, num_edges, seed=0)
    if suffix == "json":
        return InputFile("graph.json", json.dumps(nx.node_link_data(graph)).encode())
    getattr(nx, f"write_{suffix}")(graph, stream := io.BytesIO())
    return InputFile(f"graph.{suffix}", stream.getvalue())


def assert_rejected(file: InputFile) -> None:
    try:
        load_dataset(file)
    except explorer.InputError as error:
        if "the limit is" not in str(error):
            raise
    else:
        raise AssertionError(f"{file.name} was read, although it exceeds a limit")


def measure_reading() -> Iterator[Measurement]:
    cases: list[tuple[str, str, Callable[..., InputFile], tuple[int, int], tuple[int, int]]] = [
        ("CSV", "rows × columns", partial(create_table_file, "csv"), (500, 10), (50_000, 100)),
        (
            "CSV, decimal commas",
            "rows × columns",
            partial(create_table_file, "csv", sep=";", decimal=","),
            (500, 10),
            (50_000, 20),
        ),
        ("CSV, wide", "rows × columns", partial(create_table_file, "csv"), (200, 500), (200, 19_999)),
        ("Parquet", "rows × columns", partial(create_table_file, "parquet"), (500, 10), (50_000, 100)),
        ("xlsx", "rows × columns", partial(create_table_file, "xlsx"), (500, 10), (20_000, 20)),
        ("edge list", "nodes × edges", create_edge_list, (500, 2000), (50_000, 1_000_000)),
    ]
    for suffix in ("GraphML", "GEXF", "GML", "JSON"):
        cases.append(
            (
                suffix,
                "nodes × edges",
                partial(create_graph_file, suffix.lower()),
                (500, 2000),
                (10_000, 60_000),
            )
        )
    for name, unit, create_file, small, large in cases:
        load_dataset(small_file := create_file(*small))  # warm_up-up
        note = f"{small[0]:,} × {small[1]:,}: {measure_cpu_time(partial(load_dataset, small_file)):.2f} s"
        seconds = measure_cpu_time(partial(load_dataset, create_file(*large)))
        yield Measurement(f"Read {name}, {large[0]:,} × {large[1]:,} {unit}", seconds, "s", note=note)


def measure_rejection() -> Iterator[Measurement]:
    def create_constant_csv(num_columns: int, num_rows: int) -> InputFile:
        header = ",".join(f"x{column}" for column in range(num_columns))
        return InputFile(
            "table.csv", f"{header}\n{(','.join(['0.1234'] * num_columns) + chr(10)) * num_rows}".encode()
        )

    cases: dict[str, Callable[[], InputFile]] = {
        "200 MB, gzipped": lambda: InputFile("table.csv.gz", gzip.compress(bytes(200_000_000), 1)),
        "50,001 rows in 98 MB": lambda: create_constant_csv(280, 50_001),
        "25,000 columns in 88 MB": lambda: create_constant_csv(25_000, 500),
        "1,100,000 edges": lambda: create_edge_list(50_000, 1_100_000),
        "12,000,000 edges": lambda: InputFile("edges.txt", b"1 2\n2 3\n" * 6_000_000),
        "50,001 rows of xlsx": lambda: create_table_file("xlsx", 50_001, 7),
        "50,001 nodes of GraphML": lambda: create_graph_file("graphml", 50_001, 190_000),
        "50,001 nodes of GEXF": lambda: create_graph_file("gexf", 50_001, 120_000),
        "50,001 nodes of GML": lambda: create_graph_file("gml", 50_001, 30_000),
    }
    for name, create_file in cases.items():
        yield Measurement(f"Reject {name}", measure_cpu_time(partial(assert_rejected, create_file())), "s")


def measure_exports() -> Iterator[Measurement]:
    small, large = (explorer.train(generate_table(rows, 20), "glgnn", epochs=5) for rows in (500, 10_000))
    warm_up, *timed = (
        list_all_exports(run, run.get_snapshot(), ImageStyle()) for run in (small, small, large)
    )
    for warm_up_export, small_export, large_export in zip(warm_up, *timed, strict=True):
        warm_up_export.build()
        note = f"500 rows: {measure_cpu_time(small_export.build):.2f} s"
        yield Measurement(
            f"Write {large_export.file_name}, 10,000 rows",
            measure_cpu_time(large_export.build),
            "s",
            note=note,
        )


def run_benchmark() -> Iterator[Measurement]:
    yield from measure_reading()
    yield from measure_rejection()
    yield from measure_exports()
