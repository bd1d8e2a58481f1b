"""The stored form of uploads and saved models: one safetensors file of arrays and JSON, never a pickle.

`explorer.storage.schema` lists the stored names. Every release must open what earlier ones wrote, so any
change other than a new field with a default increments FORMAT_VERSION and adds a migration.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError
from safetensors import numpy as safetensors_numpy
from scipy import sparse

from explorer.config import InputError
from explorer.config.optional import MissingPyGError
from explorer.storage import format1
from explorer.storage.schema import RECORD_SCHEMAS
from explorer.storage.settings import get_settings_version

FORMAT_VERSION = 2
_RECORD_NAMES = {schema.record_class: name for name, schema in RECORD_SCHEMAS.items()}


def pack_archive(kind: str, content: Mapping[str, Any]) -> bytes:
    """Serialize `content` as an archive of `kind`, which is "model" or "data set"."""
    arrays: dict[str, np.ndarray] = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = np.array(value, order="C")
            return {"array": key}
        if sparse.issparse(value):
            return {"csr": encode_value([value.data, value.indices, value.indptr, value.shape])}
        if isinstance(value, pa.Array):
            return encode_cells(value)
        if record := _RECORD_NAMES.get(type(value)):
            attributes = RECORD_SCHEMAS[record].fields
            fields = {name: encode_value(getattr(value, attribute)) for name, attribute in attributes.items()}
            return {"record": record, "fields": fields}
        if isinstance(value, Mapping):
            return {"dict": {key: encode_value(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            items = [item if isinstance(item, str) else encode_value(item) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        return value.item() if isinstance(value, np.generic) else value

    def encode_cells(cells: pa.Array) -> Any:
        if not pa.types.is_string(cells.type):
            null_mask = cells.is_null().to_numpy(zero_copy_only=False)
            return {"numbers": encode_value([cells.fill_null(0).to_numpy(), null_mask])}
        return {"texts": encode_value(_encode_json(cells.to_pylist()))}

    contents = _encode_json(encode_value(content))
    version = np.array([FORMAT_VERSION])
    return safetensors_numpy.save(arrays | {"contents": contents, f"gnn-explorer {kind}": version})


def unpack_archive[T](kind: str, name: str, packed: bytes, build_result: Callable[..., T]) -> T:
    """Migrate the archive `packed` to the current format, and return `build_result(**content)`.

    Raise InputError, naming the file `name`, if the archive is corrupt, of another `kind`, or newer.
    """

    def decode_value(value: Any) -> Any:
        match value:
            case list():
                return [item if isinstance(item, str) else decode_value(item) for item in value]
            case {"array": key}:
                return np.array(arrays[key])
            case {"csr": encoded}:
                *components, shape = decode_value(encoded)
                matrix = sparse.csr_array(tuple(components), shape=shape)
                matrix.check_format()
                return matrix
            case {"texts": encoded}:
                return pa.array(_decode_json(decode_value(encoded)), pa.string())
            case {"numbers": encoded}:
                numbers, null_mask = decode_value(encoded)
                return pa.array(numbers, mask=null_mask)
            case {"record": record, "fields": encoded}:
                fields = decode_value({"dict": encoded})
                if version == 1:
                    record, fields = format1.migrate_record(record, fields)
                schema = RECORD_SCHEMAS[record]
                return schema.record_class(**{schema.fields[key]: item for key, item in fields.items()})
            case {"dict": items}:
                return {key: decode_value(item) for key, item in items.items()}
            case {"tuple": items}:
                return tuple(decode_value(items))
        return value

    try:
        arrays = safetensors_numpy.load(packed)
        version = arrays[f"gnn-explorer {kind}"].item()
        if version <= FORMAT_VERSION:
            content = decode_value(_decode_json(arrays["contents"]))
            if version == 1 and kind == "model":
                content = format1.migrate_model(content)
            if content.get("settings_version", 0) <= get_settings_version():
                return build_result(**content)
    except MissingPyGError:
        raise
    except SafetensorError, LookupError, TypeError, ValueError, AttributeError, RecursionError:
        raise InputError(f"{name} is not a {kind} saved by GNN Explorer, or it is damaged.") from None
    raise InputError(f"{name} was saved by a newer GNN Explorer. Upgrade to open it.")


def _encode_json(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value, separators=(",", ":")).encode(), dtype=np.uint8)


def _decode_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
