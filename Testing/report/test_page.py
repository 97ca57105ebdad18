import re
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure import measure
from PlacentaSegLib.report import montage, write_report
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
