"""Explanations of single predictions. Only `records` and `jobs` may be imported without torch."""
