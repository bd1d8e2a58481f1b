"""Data sets: built-ins, file readers and preprocessing. Does not import torch."""
