"""The "Your data" page."""

from explorer.panels.data.ui.page import render_page

render_page()
