from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from PlacentaSegLib.coseg import View, cosegment
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_image, read_labels, read_scribbles, read_segmentation, write_image
from PlacentaSegLib.measure.metrics import agreement
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegLib.slicseg import segment_scribbles
from PlacentaSegLib.structures import RESULT_SEGMENTS
from Testing.commands import run, run_json
from Testing.pregnancies import small_scan, with_moved_header


@cache
def scans():
    return small_scan(), small_scan(plane="sagittal", view=1, deformation_mm=4)


def truth_as_view(scan, box=np.s_[:, :, :]):
    labels = scan.labels.cropped(box)
    return View(scan.image.cropped(box), start=Segmentation(labels, 2, structures=RESULT_SEGMENTS))


def through(scan, axis, share):
    """The index that has this share of the placenta before it."""
    return int(np.quantile(np.nonzero(scan.labels.array == 1)[axis], share))


def dice_of(result, reference):
    return agreement(result.labels, reference, 1).dice


def true_ml(scan):
    return np.count_nonzero(scan.labels.array == 1) * scan.labels.voxel_ml


def test_a_sure_view_mends_what_a_doubtful_one_lost_except_under_a_scribble():
    axial, sagittal = scans()
    placenta, scribbles = axial.labels.array == 1, np.zeros(axial.labels.shape, np.uint8)
    lost = placenta & (np.arange(placenta.shape[2]) >= through(axial, 2, 0.7))
    scribbles[tuple(np.argwhere(lost)[::40].T)] = 2
    start = Segmentation(
        axial.labels.with_array((placenta & ~lost).view(np.uint8)),
        2,
        probability=axial.labels.with_array(np.float32(placenta) - 0.6 * lost),
    )
    views = [View(axial.image, axial.labels.with_array(scribbles), start), truth_as_view(sagittal)]
    result = cosegment(views, guide="none")
    assert dice_of(result.segmentations[0], axial.labels) > dice_of(start, axial.labels) + 0.05
    assert not result.segmentations[0].labels.array[scribbles == 2].any()
    assert result.agreement > result.agreement_before


def test_views_that_each_cover_a_part_give_the_whole_volume_and_keep_what_only_they_see():
    axial, sagittal = scans()
    lower, upper = (
        truth_as_view(axial, np.s_[:, :, : through(axial, 2, 0.75)]),
        truth_as_view(sagittal, np.s_[:, : through(sagittal, 1, 0.75), :]),
    )
    result = cosegment([lower, upper], guide="none")
    assert all(
        np.sum(view.start.labels.array == 1) * view.image.voxel_ml < 0.9 * true_ml(axial) for view in (lower, upper)
    )
    assert result.combined_ml == pytest.approx(true_ml(axial), rel=0.05) and not result.combined_truncated
    alone = np.s_[..., : through(axial, 2, 0.1)]
    assert np.array_equal(result.segmentations[0].labels.array[alone], lower.start.labels.array[alone])


def test_a_placenta_that_no_view_covers_whole_is_truncated():
    axial, sagittal = scans()
    result = cosegment(
        [
            truth_as_view(axial, np.s_[:, :, : through(axial, 2, 0.7)]),
            truth_as_view(sagittal, np.s_[:, :, : through(sagittal, 2, 0.7)]),
        ],
        guide="none",
    )
    assert result.combined_truncated and "truncated" in {notice.code for notice in result.warnings}


def test_views_that_disagree_give_no_combined_volume():
    axial, sagittal = scans()
    fetus_too = (axial.labels.array > 0).view(np.uint8)
    mistaken = View(axial.image, start=Segmentation(axial.labels.with_array(fetus_too), 2))
    result = cosegment([mistaken, truth_as_view(sagittal)], guide="none")
    assert [notice.code for notice in result.warnings] == ["views_disagree"] and result.combined_ml is None


def test_scribbles_in_one_view_start_two_others(tmp_path):
    all_scans, arguments = (*scans(), small_scan(plane="coronal", view=2)), []
    write_image(draw_scribbles(all_scans[1].labels, 0), tmp_path / "strokes.nii")
    for number, scan in enumerate(all_scans):
        write_image(scan.image, tmp_path / f"{number}.nii")
        drawn = tmp_path / "strokes.nii" if number == 1 else "auto"
        arguments += ["--view", tmp_path / f"{number}.nii", drawn, tmp_path / f"{number}.seg.nrrd"]
    printed = run_json("coseg", *arguments, "--guide", "none")
    for number, scan in enumerate(all_scans):
        assert dice_of(read_segmentation(tmp_path / f"{number}.seg.nrrd"), scan.labels) > 0.8
    assert printed["placenta_ml"] == pytest.approx(
        np.mean([view["placenta_ml"] for view in printed["views"]]), rel=0.02
    )


def test_with_no_scribbles_at_all_the_network_starts():
    result = cosegment([View(scan.image) for scan in scans()])
    for segmentation, scan in zip(result.segmentations, scans(), strict=True):
        assert segmentation.has_cavity and dice_of(segmentation, scan.labels) > 0.85


def test_a_view_too_noisy_to_register_keeps_its_own_result_and_says_so():
    first, second = map(truth_as_view, scans())
    noise = np.random.default_rng(0).normal(0, 1200, second.image.shape)
    lower = second.start.labels.array * (np.arange(second.image.shape[1]) > through(scans()[1], 1, 0.6))[:, None]
    start = replace(second.start, labels=second.image.with_array(lower))  # else the outlines would vouch for the match
    second = View(second.image.with_array(second.image.array + noise), start=start)
    result = cosegment([first, second], guide="none")
    assert [notice.code for notice in result.warnings] == ["registration_failed"] and result.combined_ml is None
    assert np.array_equal(result.segmentations[1].labels.array, second.start.labels.array)


@pytest.mark.parametrize(("mm", "seed", "message"), [(900, 1, "does not overlap"), (0, 8, "one person")])
def test_views_that_do_not_belong_together_exit_2_without_files(tmp_path, mm, seed, message):
    first, second = small_scan(), small_scan(seed, plane="sagittal", view=1)
    write_image(first.image, tmp_path / "a.nii")
    write_image(draw_scribbles(first.labels, 0), tmp_path / "strokes.nii")
    write_image(with_moved_header(second.image, mm, 0)[0], tmp_path / "b.nii")
    views = ["--view", tmp_path / "a.nii", tmp_path / "strokes.nii", tmp_path / "out-a.nii"]
    done = run("coseg", *views, "--view", tmp_path / "b.nii", "auto", tmp_path / "out-b.nii", "--guide", "none")
    assert done.returncode == 2 and message in done.stderr and not list(tmp_path.glob("out*"))


def test_one_output_for_two_views_is_refused(tmp_path):
    done = run("coseg", *["--view", "a.nii", "auto", tmp_path / "out.nii"] * 2)
    assert done.returncode == 2 and "same output" in done.stderr


def test_one_view_is_refused():
    with pytest.raises(InputError, match="at least two"):
        cosegment([truth_as_view(small_scan())])


def test_the_real_pair_agrees_better_and_neither_view_suffers(real_data):
    folders = [real_data / "haste-axial", real_data / "haste-sagittal"]
    views = [View(read_image(path / "image.nii.gz"), read_scribbles(path / "scribbles.nii.gz")) for path in folders]
    views = [replace(view, start=segment_scribbles(view.image, view.scribbles)) for view in views]
    result = cosegment(views)
    assert result.agreement > result.agreement_before
    for view, refined, folder in zip(views, result.segmentations, folders, strict=True):
        reference = read_labels(folder / "reference.nii.gz")
        assert dice_of(refined, reference) >= dice_of(view.start, reference) - 0.005
