"""Analyses that several pages share: pure functions from a run to arrays and tables."""
