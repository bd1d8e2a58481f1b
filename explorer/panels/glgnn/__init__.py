"""The GL-GNN page: feature selection, learned graphs and their fusion."""
