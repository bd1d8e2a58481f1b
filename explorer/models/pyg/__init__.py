"""Runs modules that follow PyG's conventions: the users' own, and the built-ins made of PyG's layers."""
