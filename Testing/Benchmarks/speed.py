"""Every timing, through the library, the command line and the panel: python -m Testing.Benchmarks.speed"""

import subprocess
import sys

BENCHMARKS = ("scribbles_speed", "network_speed", "coseg speed", "exam scaling", "measuring", "commands", "panel")

if __name__ == "__main__":
    for benchmark in BENCHMARKS:  # each in a process of its own, so that none finds another's caches warm
        subprocess.run([sys.executable, "-m", *f"Testing.Benchmarks.{benchmark}".split()], check=True)
