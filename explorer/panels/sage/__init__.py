"""The GraphSAGE page."""
