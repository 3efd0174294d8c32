"""Runs cases on mutants, in child processes."""
