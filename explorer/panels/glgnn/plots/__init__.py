"""Scenes, figures and text summaries of a GL-GNN run."""
