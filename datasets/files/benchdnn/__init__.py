"""Batch files and descriptors of oneDNN's benchdnn."""
