"""The GCN page."""
