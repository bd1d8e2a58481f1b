"""The Compare page: graph ablation, sweeps and pinned runs."""
