"""Shares the cores between workers."""

import os

_VARIABLES = ("POCL_MAX_PTHREAD_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_limits(workers: int) -> dict[str, str]:
    """The environment that keeps each of `workers` from starting a thread for every core."""
    return dict.fromkeys(_VARIABLES, str(max(1, cores() // workers))) if workers > 1 else {}
