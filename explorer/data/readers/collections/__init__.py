"""Readers for collections of graphs, whose labels and splits are per graph.

Every source becomes either a table with a SMILES column, or a node table with a graph id column and an edge
table. In the latter, each attribute of a graph is repeated on its nodes.
"""
