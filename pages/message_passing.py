"""The message passing page: receptive field, influence, graph edits and permutation equivariance."""

from explorer.panels.message_passing.ui import render_page

render_page()
