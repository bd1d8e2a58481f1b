"""Link prediction and unsupervised embeddings."""

from explorer.panels.links.ui import render_page

render_page()
