"""The training loop, its tasks and metrics, and the snapshots that it records."""
