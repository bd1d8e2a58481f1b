"""Scenes and figures of a graph network run."""
