"""The preprocessing steps of a run: splits, noise injection, scaling and graph construction."""
