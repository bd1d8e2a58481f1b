"""The canvas's bar chart of GL-GNN's selection weights."""

from collections.abc import Mapping

import numpy as np

from explorer.analysis.selection import FeatureSelection
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.scene import BarChart, LegendEntry

_TOP_BAR_COUNT, _BOTTOM_BAR_COUNT = 46, 14


def build_selection_bars(
    run: Run, snapshot: Snapshot, module: int | None, previous_weights: Mapping[str, float]
) -> BarChart:
    selection, noise_mask = FeatureSelection.from_snapshot(snapshot), run.data.noise_column_mask
    columns = selection.rank_columns(module)
    title = "Selection weights" if module is None else f"Selection weights of sub-module {module + 1}"
    if len(columns) > _TOP_BAR_COUNT + _BOTTOM_BAR_COUNT:
        title += f": top {_TOP_BAR_COUNT} and last {_BOTTOM_BAR_COUNT} of {len(columns):,}"
        columns = np.delete(columns, slice(_TOP_BAR_COUNT, -_BOTTOM_BAR_COUNT))
    names = [run.data.columns[column] for column in columns]
    reference_weights = np.array([previous_weights.get(name, 0.0) for name in names])
    scale = max(1, selection.module_weights.max(), reference_weights.max())
    weights = selection.module_weights[:, columns] / scale
    legend = [LegendEntry("real feature" if noise_mask.any() else "weight", palette.MODEL, "bar")]
    if noise_mask.any():
        legend.append(LegendEntry("planted noise", palette.PLANTED, "hatched"))
    if module is None:
        legend.append(LegendEntry("each sub-module", marker="tick"))
    if previous_weights:
        legend.append(LegendEntry("previous run", marker="bar"))
    is_unreliable = snapshot.epoch >= run.spec.epochs / 2 and bool(run.get_selection_warning(snapshot))
    return BarChart(
        title=f"{title} (unreliable)" if is_unreliable else title,
        ids=names,
        reference_values=reference_weights / scale if previous_weights else None,
        values=weights.max(axis=0) if module is None else weights[module],
        ticks=weights.T if module is None else None,
        palette=() if is_unreliable else (palette.MODEL, palette.PLANTED),
        fill=noise_mask[columns],
        hatch_mask=noise_mask[columns],
        zero_label="dropped" if module is None else "unused here",
        legend=legend,
        relative_width=1.15,
    )
