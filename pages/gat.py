"""The GAT page: attention by edge, by head and over training."""

from explorer.panels.gat.ui import render_page

render_page()
