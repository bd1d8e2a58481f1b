"""Hidden states, mini-batches and graph edits of a graph network."""
