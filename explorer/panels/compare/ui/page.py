"""The layout of the Compare page."""

from explorer.app.controls import select_option
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.pins import get_pins, open_latest_pin, sync_pins
from explorer.app.text import render_text
from explorer.config import MODELS, TASKS
from explorer.panels.compare.ui.common import SWEEP_KEY
from explorer.panels.compare.ui.graph_ablation import render_ablation_tab
from explorer.panels.compare.ui.pinned import render_pins_tab
from explorer.panels.compare.ui.sweeps import render_sweep_tab

_DESCRIPTION = "One run is an anecdote. Here many train side by side, on the same splits."
# The keys are the URL values of `show_tab`.
_TAB_RENDERERS = {"graph": render_ablation_tab, "sweep": render_sweep_tab, "pins": render_pins_tab}


def render_page() -> None:
    open_latest_pin()
    # Built on every run of the page, because models can be registered after this module is imported.
    config = PageConfig(
        data="communities",
        models=list(MODELS),
        tasks=tuple(TASKS),
        controls=("task", "homophily", "signal", "noise_edges", "noise_features", "layers", "k", "epochs"),
    )
    _render_body(open_page(_DESCRIPTION, config))


@page_fragment
def _render_body(state: PageState) -> None:
    sync_pins(state.query)
    labels = {"graph": "Does the graph help?", "sweep": "Sweep", "pins": f"Pinned runs ({len(get_pins())})"}
    default_tab = "graph" if state.run.spec.task_info.predicts_node_labels else "sweep"
    if state.run.spec.is_pretrained:
        default_tab = "pins"
    tab = select_option("tab", "Comparison", labels, default_tab, label_visibility="collapsed")
    if state.run.spec.is_pretrained and tab != "pins":
        state.session.unsubscribe_sweep(SWEEP_KEY)
        reason = "It retrains the model, which needs a factory: explorer.show(data, model=factory)."
        render_text(reason, "notice", "This comparison does not apply to a trained module.")
        return
    _TAB_RENDERERS[tab](state)
