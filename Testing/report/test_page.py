import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from PlacentaSegLib import __version__
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure import Measurements, measure
from PlacentaSegLib.measure.references import svrtk_centiles
from PlacentaSegLib.report import montage, write_report
from PlacentaSegLib.report.growth import growth_charts
from PlacentaSegLib.report.methods import methods
from PlacentaSegLib.report.overlay import thumbnail
from PlacentaSegLib.segmentation import Notice
from PlacentaSegLib.volume import Volume
from Testing.shapes import small_case

IMAGE, MADE = small_case()


def test_the_report_stands_alone_and_holds_the_figures_the_warnings_and_their_origin(tmp_path):
    provenance = {"method": "slicseg", "model": "net-1", "parameters": {"forest": {"trees": 20}}}
    made = replace(MADE, provenance=provenance, cut_by_bounds=(2,), warnings=(Notice("odd", "Mind <this>."),))
    found = write_report(IMAGE, made, tmp_path / "a.html", measurements=measure(made, weeks=27), name="<script>x")
    page = (tmp_path / "a.html").read_text("utf-8")
    expected = ["slicseg", "net-1", "forest trees&nbsp;20", "Mind &lt;this&gt;", "Peterson 2022", "gives no ratio"]
    for text in (*expected, f"{found.placenta_ml:.0f} mL", f"at least {found.cavity_ml:.0f} mL"):
        assert text in page
    assert "<script>x" not in page and not re.search(r'(src|href)="|https?:', page)


def test_a_segmentation_of_another_scan_gets_no_report(tmp_path):
    with pytest.raises(InputError, match="does not belong to this image"):
        write_report(Volume(IMAGE.array, IMAGE.affine + 500 * np.eye(4, k=3)), MADE, tmp_path / "a.html")
    assert not list(tmp_path.iterdir())


def test_the_picture_is_the_same_however_the_slices_are_stored():
    turned = Volume(IMAGE.array.transpose(2, 1, 0), IMAGE.affine[:, [2, 1, 0, 3]])
    turned = turned.cropped((slice(None), slice(None, None, -1), slice(None)))
    assert np.array_equal(montage(turned, MADE), montage(IMAGE, MADE))


def test_an_axial_slice_has_the_front_up_and_the_patients_right_on_the_left():
    labels = np.zeros((40, 40, 3), np.uint8)
    labels[5:35, 5:35], labels[25:35, 25:35] = 2, 1
    grid = Volume(labels, np.diag([2, 2, 5, 1]))
    picture = np.array(montage(grid, replace(MADE, labels=grid), count=1), int)
    orange = np.argwhere(picture[..., 0] - picture[..., 2] > 100)
    assert len(orange) and (orange < 150).all()


@pytest.mark.parametrize(
    ("provenance", "named", "unnamed"),
    [
        (
            {"method": "unet", "model": "net-1"},
            ["automatically", "net-1", "Shahedi"],
            ["Slic-Seg", "scribbles", "hand"],
        ),
        ({"method": "unet_scribbles", "guide": "unet"}, ["scribbles", "U-Net"], ["Slic-Seg", "automatically"]),
        ({"method": "slicseg", "guide": "none", "version": "0.2.0"}, ["modified Slic-Seg", "0.2.0"], ["U-Net"]),
        ({"method": "slicseg", "parameters": {"adaptive": False, "refine": "none"}}, ["as published"], ["graph cut"]),
        ({"method": "unet", "corrections": 1, "edited": True}, ["strokes", "by hand"], ["4D"]),
        ({}, ["outside PlacentaSeg"], ["U-Net", "Slic-Seg", "interval"]),
    ],
)
def test_the_methods_paragraph_names_what_ran_and_nothing_else(provenance, named, unnamed):
    paragraph, sources = methods(replace(MADE, provenance=provenance), measure(MADE, shape=False))
    assert all(text in paragraph for text in named) and not any(text in paragraph for text in unnamed)
    assert set(re.findall(r"\[(\d)\]", paragraph)) == {str(number + 1) for number in range(len(sources))}


def test_a_volume_on_the_median_is_drawn_on_the_median():
    (chart,) = growth_charts(Measurements(svrtk_centiles("placenta", 30)[1], weeks=30))
    assert "{},{}".format(*chart["point"]) == chart["median"].split()[10]


def test_the_thumbnail_is_of_the_doubtful_slice():
    assert [np.ptp(thumbnail(IMAGE, replace(MADE, review_slices=(n,))), axis=2).max() > 100 for n in (0, 28)] == [0, 1]


def test_the_citation_has_this_version():
    assert f"\nversion: {__version__}\n" in (Path(__file__).parents[2] / "CITATION.cff").read_text()
