"""The Compare page: graph ablation, sweeps and pinned runs."""

from explorer.panels.compare.ui.page import render_page

render_page()
