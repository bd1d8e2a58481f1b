"""The message passing page."""
