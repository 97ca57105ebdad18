"""Draws the tutorial's pictures by following it on the simulated pregnancy.

    PYTHONPATH=.:PlacentaSeg python docs/make_tutorial_pictures.py

The panel is the real one under the tests' stand-in for Slicer's Qt. The slice views need Mesa's EGL.
"""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from PIL import Image

from PlacentaSegLib.cli.main import main as placentaseg
from PlacentaSegLib.io import write_image
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegModule import sample
from PlacentaSegModule.scene import views
from Testing.standin.application import start
from Testing.standin.core import add_slice_views
from Testing.standin.rendering import SliceView

FOLDER = Path(__file__).with_name("images")
PANEL_WIDTH, HEIGHT = 440, 600


def follow(user, picture):
    """`picture` gives what the user sees, as a PIL image."""

    def save(name):
        user.wait()
        picture().save(FOLDER / f"{name}.webp", quality=80, method=6)

    user.run("sample")
    user.run("exam")
    user.press("show3D")
    save("exam")

    user.press("startOver")
    scribbles = draw_scribbles(sample.simulated(sample.PLANES[0]).labels, seed=0)
    views.showSlice(user.scan, int(np.flatnonzero(scribbles.array.any(axis=(0, 1)))[0]))
    user.scribble(scribbles)
    save("scribbles")

    slicer.mrmlScene.Clear(False)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scans").mkdir()
        for number, plane in enumerate(("sagittal", "axial", "sagittal"), 1):
            write_image(sample.simulated(plane, seed=number + 6).image, Path(folder, "scans", f"P{number:03}.nii.gz"))
        placentaseg(["batch", f"{folder}/scans", "-o", f"{folder}/results", "--jobs", "1"])
        user.save_as("openCohort", f"{folder}/results")
        save("review")
        user.press("endReview")
        user.wait()


def main():
    desktop = start()
    from Testing.standin.user import User

    user = User(desktop)
    shown = {name: SliceView(logic, (HEIGHT, HEIGHT)) for name, logic in add_slice_views().items()}

    def picture():
        view, page = shown[views.stackView(user.scan).GetLayoutName()], Image.new("RGB", (PANEL_WIDTH + HEIGHT, HEIGHT))
        user.panel.parent.setFixedSize(PANEL_WIDTH, HEIGHT)
        with tempfile.TemporaryDirectory() as folder:
            user.panel.parent.grab().save(f"{folder}/panel.png")
            page.paste(Image.open(f"{folder}/panel.png"))
        view.resize()
        page.paste(view.picture(), (PANEL_WIDTH, 0))
        return page

    follow(user, picture)
    user.panel.cleanup()


if __name__ == "__main__":
    main()
