"""The graph network page: node, edge and global states, and graph classification."""
