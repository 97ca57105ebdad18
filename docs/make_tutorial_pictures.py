"""Draws the tutorial's pictures by following it on the simulated pregnancy.

    PYTHONPATH=.:PlacentaSeg python docs/make_tutorial_pictures.py

The panel is the real one under the tests' stand-in for Slicer's Qt. The slice views need Mesa's EGL.
"""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from PIL import Image

from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegModule import resourcePath, sample
from PlacentaSegModule.scene import views
from Testing.standin.application import start
from Testing.standin.core import add_slice_views
from Testing.standin.rendering import SliceView

FOLDER = Path(__file__).with_name("images")
PANEL_WIDTH, VIEW_SIZE = 460, (440, 430)


def main():
    desktop = start()
    from Testing.standin.user import User

    user = User(desktop)
    slice_views = [SliceView(add_slice_views()[name], VIEW_SIZE) for name in ("Red", "Yellow")]

    def save(name):
        user.wait()
        panel = user.panel.parent
        height = max(panel.heightForWidth(PANEL_WIDTH), 2 * VIEW_SIZE[1])
        panel.setFixedSize(PANEL_WIDTH, height)
        page = Image.new("RGB", (PANEL_WIDTH + VIEW_SIZE[0], height))
        with tempfile.TemporaryDirectory() as folder:
            panel.grab().save(f"{folder}/panel.png")
            page.paste(Image.open(f"{folder}/panel.png"))
        for row, view in enumerate(slice_views):
            page.paste(view.picture(), (PANEL_WIDTH, row * height // 2))
        page.save(FOLDER / f"{name}.webp", quality=80, method=6)

    truth = sample.simulated(sample.PLANES[0]).labels
    sample.load()
    thumbnail = slice_views[0].picture().resize((160, 156)).convert("L")
    thumbnail.save(resourcePath("Icons/SimulatedPregnancy.png"))
    uterus = np.flatnonzero(truth.array.any(axis=(0, 1)))
    user.click_slice("firstBound", uterus[0])
    user.click_slice("lastBound", uterus[-1])
    add_slice_views()["Yellow"].GetSliceNode().JumpSliceByOffsetting(*user.scan.boundPoints[0].position)
    user.run("segment")
    save("automatic")

    slicer.mrmlScene.Clear(False)
    for view in slice_views:
        view.resize()
    sample.load()
    scribbles = draw_scribbles(truth, seed=0)
    views.showSlice(user.scan, int(np.flatnonzero(scribbles.array.any(axis=(0, 1)))[0]))
    user.scribble(scribbles)
    save("scribbles")
    user.run("propagate")
    user.run("refine")
    save("refined")
    user.panel.cleanup()


if __name__ == "__main__":
    main()
