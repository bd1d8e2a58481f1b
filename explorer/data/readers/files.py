"""Parses a file's bytes into tables. Size limits are checked before and during decompression."""

import gzip
import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePath

import pyarrow as pa

from explorer.config import InputError
from explorer.config.limits import MAX_BYTES_BY_FORMAT, MAX_COUNTS, MAX_FILE_BYTES, check_counts
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.graph_formats.gexf import read_gexf
from explorer.data.readers.graph_formats.gml import read_gml
from explorer.data.readers.graph_formats.graphml import read_graphml
from explorer.data.readers.graph_formats.node_link import read_node_link
from explorer.data.readers.grid import build_row_limit_error, read_delimited
from explorer.data.readers.layout import extract_table
from explorer.data.readers.npz import read_npz
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.table import Table, convert_dataframe
from explorer.data.readers.workbook import read_sheet

_FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".edges", ".edgelist", ".dat", ".data", ""), "CSV"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".graphml", ".xml"), "GraphML"),
    ".json": "JSON",
    ".gexf": "GEXF",
    ".gml": "GML",
    ".npz": "npz",
}
_PARQUET_BATCH_SIZE = 256


@dataclass(frozen=True)
class InputFile:
    name: str
    content: bytes

    @classmethod
    def from_path(cls, path: str | Path, max_bytes: int = MAX_FILE_BYTES) -> InputFile:
        path = Path(path).expanduser()
        try:
            with path.open("rb") as stream:
                content = stream.read(max_bytes + 1)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        _check_size(path.name, len(content), max_bytes)
        return cls(path.name, content)


def read_file(file: InputFile, options: ReaderOptions) -> tuple[Table, Table | None]:
    """Return the node and edge tables of a graph file, or the only table of any other file and None."""
    path = PurePath(file.name.lower())
    is_gzipped = path.suffix == ".gz"
    file_format = _FORMAT_BY_SUFFIX.get(PurePath(path.stem).suffix if is_gzipped else path.suffix)
    if file_format is None:
        raise InputError(
            f"{file.name} is not in a supported format. Save it as CSV, TSV, xlsx, Parquet, "
            "an edge list (.txt), GraphML, GEXF, GML, node-link JSON or npz."
        )
    if not file.content:
        raise InputError(f"{file.name} is empty.")
    max_bytes = MAX_BYTES_BY_FORMAT.get(file_format, MAX_FILE_BYTES)
    try:
        content = file.content
        if is_gzipped:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(max_bytes + 1)
        _check_size(file.name, len(content), max_bytes, file_format)
        return _parse_content(file_format, file.name, content, options)
    except InputError:
        raise
    except Exception as error:  # The parsers raise many exception types on a corrupt file.
        cause = " ".join(str(error).split())[:200].rstrip(".") or "it is corrupt"
        raise InputError(f"{file.name} cannot be read as {file_format}: {cause}.") from None


def _parse_content(
    file_format: str, name: str, content: bytes, options: ReaderOptions
) -> tuple[Table, Table | None]:
    match file_format:
        case "GraphML":
            return read_graphml(name, content)
        case "GEXF":
            return read_gexf(name, content)
        case "GML":
            return read_gml(name, _decode_text(name, content, options.encoding))
        case "JSON":
            return read_node_link(name, _decode_text(name, content, options.encoding))
        case "npz":
            return read_npz(name, content, options)
        case "Parquet":
            return _read_parquet(name, content), None
        case "xlsx":
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            uncompressed_size = sum(member.file_size for member in members)
            _check_size(name, uncompressed_size, MAX_BYTES_BY_FORMAT[file_format], file_format)
            return extract_table(read_sheet(name, content, options.sheet), options), None
    return extract_table(read_delimited(name, _decode_text(name, content, options.encoding)), options), None


def _decode_text(name: str, content: bytes, encoding: str | None) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Legacy encodings are indistinguishable, so they need `encoding`."""
    try:
        return content.decode(encoding or json.detect_encoding(content))
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}. Try utf-8, cp1252 or gb18030.") from None
    except UnicodeDecodeError as error:
        row_number = len(content[: error.start + 1].splitlines())
        raise ReaderError(
            f"{name}, row {row_number}: this is not {encoding or 'UTF-8'} text.",
            OptionHint(
                "encoding",
                "specify its encoding, such as cp1252 (Western), cp1251 (Cyrillic), gb18030 (Chinese) or "
                "cp932 (Japanese), or save the file as UTF-8",
            ),
        ) from None


def _read_parquet(name: str, content: bytes) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(content))
    metadata = file.metadata
    if metadata.num_rows > 2 * MAX_COUNTS["edges"]:
        raise build_row_limit_error(name)
    min_feature_count = metadata.num_columns - len(ROLE_OPTIONS)
    check_counts(name, features=min_feature_count, cells=metadata.num_rows * metadata.num_columns)
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    _check_size(name, sum(group.total_byte_size for group in row_groups), MAX_FILE_BYTES)
    # Dictionary encoding stores a repeated value once, so the metadata understates the decoded size.
    batches, decoded_size = [], 0
    for batch in file.iter_batches(_PARQUET_BATCH_SIZE):
        batches.append(batch)
        decoded_size += batch.nbytes
        _check_size(name, decoded_size, MAX_FILE_BYTES)
    # As floats, integers beside an empty cell would lose their digits beyond 2**53.
    frame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas(integer_object_nulls=True)
    return convert_dataframe(name, frame)


def _check_size(name: str, size: int, max_bytes: int, file_format: str = "") -> None:
    if size > max_bytes:
        suffix = (
            f" for {file_format}. CSV and Parquet files may be larger" if max_bytes < MAX_FILE_BYTES else ""
        )
        raise InputError(
            f"{name} is too large; the limit is {max_bytes / 1e6:.0f} MB after decompression{suffix}."
        )
