"""The page for link prediction and unsupervised embeddings."""
