"""Tasks: each provides the training loop with batches, a loss and a score."""
