"""Scenes, figures and the formula table that the message passing, GCN, GAT and GraphSAGE pages share."""
