"""The GCN page: normalisation coefficients, and over-smoothing with depth."""

from explorer.panels.gcn.ui import render_page

render_page()
