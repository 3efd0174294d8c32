"""Bounds from PyTorch code: its operators are recorded as a graph, which is then run on bounded arrays."""
