"""Readers of case files. They pass values on as written, and the operator reads them."""
