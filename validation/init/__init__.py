"""Writes a first target file from a kernel's signature."""
