"""The GL-GNN page: feature selection and the graph learned at each iteration."""

from explorer.panels.glgnn.ui.page import render_page

render_page()
