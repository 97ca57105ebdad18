from pathlib import Path

import pytest

from PlacentaSegLib.io import read_segmentation, write_segmentation
from PlacentaSegLib.measure import measure


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nii.gz", ".dcm"])
def test_a_result_of_record_format_1_opens_whole_and_is_saved_again_unedited(tmp_path, ending):
    old = read_segmentation(Path(__file__).parents[1] / "released" / f"record-1{ending}")
    write_segmentation(old, tmp_path / "new.mha")
    for each in (old, read_segmentation(tmp_path / "new.mha")):
        assert (each.bounds, each.review_slices) == ((2, 4), (3,))
        assert each.provenance == {"version": "0.2.0", "method": "unet"}
        found, voxel_ml = measure(each, shape=False), 0.8 * 1.3 * 4.4 / 1000
        assert (found.placenta_ml, found.cavity_ml) == pytest.approx((12 * voxel_ml, 36 * voxel_ml), rel=1e-4)
        assert found.truncated == ("placenta",)
