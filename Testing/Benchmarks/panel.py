"""How quickly the Slicer panel answers: `python -m Testing.Benchmarks.panel`.

It drives the real panel, scene and worker process under the tests' stand-in for Slicer's Qt, so the time that Slicer
takes to paint a stroke and to draw its views is not included.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from scipy import ndimage

from PlacentaSegLib.simulation import draw_scribbles
from Testing.standin.application import start

STACKS = {"256×256×40": ((256, 256, 40), 1.4, 5.0), "512×448×60": ((512, 448, 60), 0.74, 3.0)}
SEED, REPEATS = 4021, 5


class Stopwatch:
    """Times what the user waits for, and the longest single hold on the application's thread."""

    def __init__(self, user):
        self._user, self._turns = user, []
        user.spin = self._timed(user.spin)

    def _timed(self, call):
        def timed(*arguments):
            began, used = time.perf_counter(), time.thread_time()
            call(*arguments)
            self._turns.append((time.perf_counter() - began, time.thread_time() - used))

        return timed

    def measure(self, button, until):
        """Seconds until the condition holds, also of CPU in the panel and in the worker; then the longest hold."""
        self._turns.clear()
        began, worked = time.perf_counter(), self._worker_seconds()
        if button:
            self._timed(self._user.button(button).click)()
        self._user.wait_until(until)
        waited = time.perf_counter() - began, sum(used for _, used in self._turns), self._worker_seconds() - worked
        self._user.wait()
        assert not self._user.workflow.message.failed, self._user.workflow.message.text
        return *waited, max(used for _, used in self._turns)

    def _worker_seconds(self):
        """Linux alone tells."""
        process = self._user.workflow.worker.process
        stat = Path(f"/proc/{process and process.pid}/stat")
        return sum(map(int, stat.read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK") if stat.exists() else np.nan


def rows(user, watch, shape, pixel_mm, slice_mm):
    from PlacentaSegModule import sample
    from PlacentaSegModule.scene import nodes, segments
    from PlacentaSegModule.scene.result import PREVIEW, Result

    scan = sample.simulated("axial", shape=shape, pixel_mm=pixel_mm, slice_mm=slice_mm)
    volume = sample.addVolume(scan.image, "benchmark")
    user.choose(volume)
    user.wait()
    truth = scan.labels.resampled_to(user.scan.image)
    drawn = draw_scribbles(truth, SEED).array

    def previewed():
        node = nodes.find(volume, PREVIEW)
        return node and node.GetSegmentation().GetSegment("placenta").GetRepresentation(segments.LABELMAP).GetMTime()

    def volume_shown():
        return not user.workflow.job and " mL" in user.ui.resultsLabel.text

    user.paint("placenta", drawn == 1)
    user.wait()
    previews = []
    for piece in np.array_split(np.argwhere(drawn == 2), REPEATS):
        stroke, before = np.zeros(shape, bool), previewed()
        stroke[tuple(piece.T)] = True
        user.paint("background", stroke)
        previews.append(watch.measure(None, lambda before=before: previewed() != before))
    yield "Stroke to preview", previews
    yield "Propagate, to the volume", [watch.measure("propagate", volume_shown)]

    corrections, start_slice = [], np.flatnonzero(drawn.any(axis=(0, 1)))[0]
    for step in (-3, 3, -5):
        labels = Result.of(user.scan).marks.labels.resampled_to(truth).array
        depth = ndimage.distance_transform_edt(labels[..., start_slice + step] == 1)
        stroke = np.zeros(shape, bool)
        stroke[..., start_slice + step] = (depth > 0) & (depth < 3) & (np.indices(depth.shape)[0] % 64 < 8)
        user.paint("background", stroke)
        user.wait()
        corrections.append(watch.measure("correct", volume_shown))
    yield "Correct one slice, to the volume", corrections
    yield "Segment, to the volume", [watch.measure("segment", volume_shown)]
    yield "Show 3D", [watch.measure("show3D", lambda: True)]
    yield "Thickness map", [watch.measure("thickness", lambda: not user.workflow.job)]
    yield "Segment again, with 3D on", [watch.measure("segment", volume_shown)]
    other = sample.simulated("sagittal")
    user.choose(volume, sample.addVolume(other.image, "second view"))
    user.wait()
    yield "Segment exam, of two stacks, to the volume", [watch.measure("exam", volume_shown)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="leave out the large stack")
    stacks = list(STACKS.items())[: 1 if parser.parse_args().small else None]
    sys.path.append(str(Path(__file__).parents[2] / "PlacentaSeg"))
    desktop = start()
    from Testing.standin.user import User

    user = User(desktop)
    watch = Stopwatch(user)
    print("| Stack | Work, with a warm worker | Wait (s) | Panel (CPU s) | Worker (CPU s) | Longest block (CPU s) |")
    print("|---|---|---|---|---|---|")
    for name, stack in stacks:
        for work, times in rows(user, watch, *stack):
            *medians, blocks = zip(*times, strict=True)
            cells = (f"{value:.2f}" for value in (*map(median, medians), max(blocks)))
            print(f"| {name} | {work} | {' | '.join(cells)} |", flush=True)
    user.panel.cleanup()


if __name__ == "__main__":
    main()
