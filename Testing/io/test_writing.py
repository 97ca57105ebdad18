from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_image, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.io.record import from_record, to_record
from PlacentaSegLib.segmentation import Notice
from PlacentaSegLib.volume import Volume
from Testing.shapes import small_case

_, SEGMENTATION = small_case()


@pytest.mark.parametrize("ending", [".nii.gz", ".nii", ".nrrd", ".mha"])
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(*[st.integers(1, 7)] * 3),
    dtype=st.sampled_from(["u1", "i2", "u2", "i4", "f4", "f8"]),
    shear=st.sampled_from([0, 1e-5, 0.3]),
)
def test_any_volume_on_any_grid_round_trips(tmp_path_factory, ending, seed, shape, dtype, shear):
    rng = np.random.default_rng(seed)
    edges = (np.eye(3) + shear * np.eye(3, k=1)) * rng.uniform(0.4, 8, 3) * rng.choice([-1, 1], 3)
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_rotvec(rng.normal(size=3)).as_matrix() @ edges, rng.uniform(-300, 300, 3)]
    array = rng.uniform(0, 255, shape).astype(dtype)
    if dtype[0] == "f":
        array[0, 0, 0] = np.nan
    path = tmp_path_factory.mktemp("volume") / f"a{ending}"
    write_image(Volume(array, affine), path)
    back = read_image(path)
    assert back.array.dtype == array.dtype
    assert np.array_equal(back.array, array, equal_nan=True)
    assert np.allclose(back.affine, affine, atol=1e-4)


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nii.gz", ".nrrd", ".mha"])
@given(text=st.text(max_size=30) | st.just('|:=\\n"\n &' * 200))
def test_the_record_survives_in_every_format(tmp_path_factory, ending, text):
    made = replace(
        SEGMENTATION,
        bounds=(3, 20),
        cut_by_bounds=(2,),
        review_slices=(np.int64(7), 4),
        provenance={"method": "unet", "parameters": {"note": text}},
        warnings=(Notice("odd", text),),
    )
    path = tmp_path_factory.mktemp("record") / f"a{ending}"
    write_segmentation(made, path)
    back = read_segmentation(path)
    for name in ("slice_axis", "has_cavity", "bounds", "cut_by_bounds", "review_slices", "warnings"):
        assert getattr(back, name) == getattr(made, name)
    assert back.provenance.items() > made.provenance.items()
    assert "edited" not in back.provenance


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nii.gz", ".mha"])
def test_itk_reads_a_result_on_its_grid(tmp_path, ending):
    write_segmentation(SEGMENTATION, tmp_path / f"a{ending}")
    theirs = sitk.ReadImage(tmp_path / f"a{ending}")
    assert np.array_equal(sitk.GetArrayFromImage(theirs).T, SEGMENTATION.labels.array)
    expected = SEGMENTATION.labels.to_world((9, 20, 5)) * (-1, -1, 1)
    assert theirs.TransformIndexToPhysicalPoint((9, 20, 5)) == pytest.approx(expected, abs=1e-3)


def test_labels_that_changed_since_their_record_are_marked_as_edited():
    labels = SEGMENTATION.labels
    assert from_record(labels.with_array(labels.array % 2), to_record(SEGMENTATION)).provenance["edited"]


@pytest.mark.parametrize(("text", "cause"), [('{"format_version": 3}', "Update"), ('{"format_version": 1', "damaged")])
def test_a_record_that_cannot_be_understood_is_not_ignored(text, cause):
    with pytest.raises(InputError, match=cause):
        from_record(SEGMENTATION.labels, text)


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"End it in .*\.seg\.nrrd"):
        write_segmentation(SEGMENTATION, tmp_path / "a.stl")
