"""The Playground page: any model on any dataset."""

from explorer.panels.playground.ui import render_page

render_page()
