"""Lazy expression trees of rows, and their reduction by covering arrays and samples."""
