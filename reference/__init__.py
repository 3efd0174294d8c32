"""The operators in NumPy, and the bounds within which a correct implementation stays."""

from clvet.reference import bounds, pooling, resampling
from clvet.reference.planes import info_for_planes
from clvet.reference.pooling import pool
from clvet.reference.resampling import resample

__all__ = ["bounds", "info_for_planes", "pool", "pooling", "resample", "resampling"]
