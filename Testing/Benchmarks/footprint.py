"""The peak memory of a piece of work, on Linux."""

import multiprocessing
from pathlib import Path


def peak_megabytes():
    """Of this process alone, unlike `ru_maxrss`, which starts from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def in_new_process(work, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)
