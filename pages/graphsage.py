"""The GraphSAGE page: neighbour sampling, and inductive prediction."""

from explorer.panels.sage.ui import render_page

render_page()
