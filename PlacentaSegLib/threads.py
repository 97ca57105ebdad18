"""How many threads to compute on."""

import os

_MOST = 8


def core_count() -> int:
    """A batch sets `OMP_NUM_THREADS` for its workers, so that they share the cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(asked), 1) if asked.isdigit() else min(cores, _MOST)
