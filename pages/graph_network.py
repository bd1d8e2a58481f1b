"""The graph network page: node, edge and global states."""

from explorer.panels.graphnet.ui.page import render_page

render_page()
