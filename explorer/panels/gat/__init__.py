"""The GAT page."""
