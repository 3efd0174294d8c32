"""Shares the cores between workers."""

import os

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_variables(count: int) -> dict[str, str]:
    """The environment that gives OpenMP and BLAS libraries so many threads."""
    return dict.fromkeys(_VARIABLES, str(count))


def thread_limits(workers: int) -> dict[str, str]:
    """The environment that keeps each of `workers` from starting a thread for every core."""
    if workers <= 1:
        return {}
    share = max(1, cores() // workers)
    # On one thread work-groups run in turn, and no race between them can show.
    return thread_variables(share) | {"POCL_MAX_PTHREAD_COUNT": str(max(2, share))}
