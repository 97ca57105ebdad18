"""How many threads to compute on."""

import os

_MOST = 8
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
"""For the environment of our own processes. The matrices are small, and idle BLAS threads spin on the other cores."""


def core_count() -> int:
    """A batch sets `OMP_NUM_THREADS` for its workers, so that they share the cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(asked), 1) if asked.isdigit() else min(cores, _MOST)
