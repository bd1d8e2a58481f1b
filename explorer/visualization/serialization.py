"""The wire format of panes. The string keys here are the ones that `assets/canvas/` reads.

Each value is sent as a chunk of JSON that is identified by its hash, so that a value which several frames
share, such as the edges, is transferred once.
"""

import base64
import hashlib
import json
from typing import Any

import numpy as np

from explorer.visualization.scene import BarChart, Pane, Scene


def encode_json(value: Any) -> str:
    """Return compact JSON, in which a numeric array is {"type": dtype, "bytes": base64 in C order}."""
    return json.dumps(value, default=_encode_array, separators=(",", ":"))


def encode_pane(pane: Pane, chunks: dict[str, str]) -> dict[str, str]:
    """Return wire key → chunk id for each value that is not None, and add chunk id → JSON to `chunks`."""
    values = {
        "title": pane.title,
        "ids": pane.ids,
        "palette": pane.palette,
        "fill": pane.fill,
        "legend": [[entry.label, entry.color, entry.marker] for entry in pane.legend],
        "relative_width": pane.relative_width,
        **(_serialize_scene(pane) if isinstance(pane, Scene) else _serialize_bar_chart(pane)),
    }
    chunk_ids = {}
    for key, value in values.items():
        if value is not None:
            text = encode_json(value)
            chunk_ids[key] = hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:12]
            chunks[chunk_ids[key]] = text
    return chunk_ids


def _serialize_scene(scene: Scene) -> dict[str, Any]:
    return {
        "kind": "graph",
        "names": scene.names,
        "symbols": scene.symbols,
        "positions": scene.positions,
        "bounds": scene.bounds,
        "max_stretch": scene.max_stretch,
        "ring": scene.ring,
        "size": scene.size,
        "opacity": scene.opacity,
        "square_mask": scene.square_mask,
        "cross_mask": scene.cross_mask,
        "label_mask": scene.label_mask,
        "tooltip_fields": [[item.label, item.values, item.categories] for item in scene.tooltip_fields],
        "edge_index": scene.edge_index,
        "directed": scene.directed,
        "edge_palette": scene.edge_palette,
        "edge_color": scene.edge_color,
        "edge_width": scene.edge_width,
        "edge_opacity": scene.edge_opacity,
        "edge_dashed": scene.edge_dashed,
        "edge_order": scene.edge_order,
        "edge_wave": scene.edge_wave,
        "edge_value": scene.edge_value,
        "sets_pick": scene.sets_pick,
    }


def _serialize_bar_chart(chart: BarChart) -> dict[str, Any]:
    return {
        "kind": "bars",
        "values": chart.values,
        "ticks": chart.ticks,
        "reference_values": chart.reference_values,
        "hatch_mask": chart.hatch_mask,
        "zero_label": chart.zero_label,
    }


def _encode_array(array: np.ndarray | np.generic) -> Any:
    if array.ndim == 0:
        return array.item()
    if array.dtype.kind in "OU":
        return array.tolist()
    if array.dtype.kind == "f":
        dtype = "float32"
    else:
        maximum = array.max(initial=0)
        dtype = "int8" if maximum < 2**7 else "int16" if maximum < 2**15 else "int32"
    return {"type": dtype, "bytes": base64.b64encode(array.astype(dtype).tobytes()).decode()}
