"""Which cases to run: combinators, stock datasets and readers of case files."""

from clvet.datasets import layouts, networks, post_ops, shapes, types
from clvet.datasets.combinators.dataset import Dataset, DatasetError, Row
from clvet.datasets.combinators.joins import combine, concat
from clvet.datasets.combinators.joins import zip_ as zip
from clvet.datasets.combinators.sources import make, rows

__all__ = [
    "Dataset",
    "DatasetError",
    "Row",
    "combine",
    "concat",
    "layouts",
    "make",
    "networks",
    "post_ops",
    "rows",
    "shapes",
    "types",
    "zip",
]
