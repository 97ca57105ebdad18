"""Segments as other people name and number them, and those that are none of ours."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import itk, read_scribbles, read_segmentation, write_image, write_scribbles, write_segmentation
from PlacentaSegLib.io.record import outline_checksum
from PlacentaSegLib.io.segments import Segment, segment_fields
from PlacentaSegLib.measure import measure
from PlacentaSegLib.structures import ALL_SEGMENTS
from Testing.commands import run, run_json
from Testing.dicom_files import classic_slices, save
from Testing.pregnancies import restored
from Testing.shapes import small_case

IMAGE, MADE = small_case()
X, Y, Z = np.moveaxis(MADE.labels.to_world(np.moveaxis(np.indices(IMAGE.shape), 0, -1)), -1, 0)
PLACENTA, CAVITY = MADE.labels.array == 1, MADE.labels.array == 2
FETUS = CAVITY & (Z < -10)  # against the wall
BALL = X**2 + Y**2 + (Z - 10) ** 2 < 12**2  # within the fluid
FIBROID = (MADE.labels.array == 0) & (X > 50) & (np.hypot(Y, Z) < 15) & (X < 60)
ENDINGS = [".seg.nrrd", ".nii.gz", ".nrrd", ".mha", ".dcm"]


def ml(mask):
    return pytest.approx(mask.sum() * IMAGE.voxel_ml, rel=1e-4)


def named(folder, masks):
    """Each segment on a layer of its own if any overlap."""
    layers = np.stack(list(masks.values()), axis=-1).astype(np.uint8)
    if layered := layers.sum(axis=-1).max() > 1:
        segments = [Segment(1, name, layer=number) for number, name in enumerate(masks)]
    else:
        segments = [Segment(number, name) for number, name in enumerate(masks, 1)]
    array = layers if layered else (layers @ np.arange(1, len(masks) + 1, dtype=np.uint8))[..., None]
    itk.write(MADE.labels, folder / "in.seg.nrrd", segment_fields(segments), array)
    return folder / "in.seg.nrrd"


def plain(folder, array):
    write_image(IMAGE.with_array(array.astype(np.int16)), folder / "in.nii")
    return folder / "in.nii"


def volumes(*arguments):
    found = run_json("measure", *arguments)
    return found["placenta_ml"], found.get("cavity_ml")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save(classic_slices(IMAGE), tmp_path_factory.mktemp("source"))[0].parent


@pytest.mark.parametrize(
    "masks",
    [
        {"Uterus_T2": CAVITY, "Placenta_T2": PLACENTA},
        {"2-uterine_cavity": CAVITY, "PlacentaMask": PLACENTA},
        {"Placenta": PLACENTA & (X > 0), "Placenta 2": PLACENTA & (X <= 0), "Cavity": CAVITY},
        {"Placenta": PLACENTA, "Uterine cavity": CAVITY & ~FETUS, "Fetus": FETUS, "Fibroid": FIBROID},
        {"Placenta": PLACENTA, "Cavity": CAVITY & ~FETUS, "Fetal head": FETUS},
        {"Placenta": PLACENTA, "Cavity": CAVITY, "Fetal membranes": FIBROID},
        {"Placenta": PLACENTA, "Cavity": CAVITY & ~BALL, "Segment_3": BALL},
        {"Placenta": PLACENTA, "Fetus": FETUS, "Amniotic fluid": CAVITY & ~FETUS & ~BALL, "Umbilical cord": BALL},
        {"Placenta": PLACENTA, "Cavity": CAVITY, "Uterus": CAVITY | PLACENTA | FIBROID},
    ],
    ids=", ".join,
)
def test_named_segments_give_the_right_volumes(tmp_path, masks):
    assert volumes(named(tmp_path, masks)) == (ml(PLACENTA), ml(CAVITY))


@pytest.mark.parametrize(
    "masks",
    [
        {"Gebärmutter 1": CAVITY, "Mutterkuchen 2": PLACENTA},
        {"Uterus": CAVITY, "Segment_2": PLACENTA},
        {"Not placenta": FIBROID, "Placenta": PLACENTA},
        {"Accessory lobe": FIBROID, "Placenta": PLACENTA},
        {"Placenta_1": PLACENTA | FIBROID, "Placenta_2": PLACENTA},
    ],
    ids=", ".join,
)
def test_unclear_names_are_listed_and_the_users_choice_is_kept(tmp_path, masks):
    path = named(tmp_path, masks)
    done = run("measure", path)
    assert done.returncode == 2 and all(repr(name) in done.stderr for name in masks)
    run_json("convert", path, "--placenta", list(masks)[1], "-o", tmp_path / "out.seg.nrrd")
    assert volumes(tmp_path / "out.seg.nrrd")[0] == ml(PLACENTA)


def test_a_fetus_alone_is_no_cavity_and_twins_get_no_weight(tmp_path):
    found = run_json("measure", named(tmp_path, {"Placenta": PLACENTA, "Fetus": FETUS}))
    assert (found["fetus_ml"], "cavity_ml" in found) == (ml(FETUS), False)
    twins = {"Placenta": PLACENTA, "Cavity": CAVITY & ~FETUS, "Fetus A": FETUS & (X > 0), "Fetus B": FETUS & (X <= 0)}
    found = run_json("measure", named(tmp_path, twins))
    assert (found["cavity_ml"], "fetal_weight_kg" in found) == (ml(CAVITY), False)


def test_swapped_values_are_asked_for(tmp_path):
    path = plain(tmp_path, CAVITY + 2 * PLACENTA)
    done = run("measure", path)
    assert (done.returncode, "--placenta 2 --cavity 1" in done.stderr) == (2, True)
    assert volumes(path, "--placenta", 2, "--cavity", 1) == (ml(PLACENTA), ml(CAVITY))
    assert volumes(path, "--placenta", 2) == (ml(PLACENTA), None)
    assert volumes(path, "--placenta", 1, "--cavity", 2) == (ml(CAVITY), ml(PLACENTA))
    assert (
        run("measure", path, "--placenta", 7).returncode
        == run("measure", path, "--placenta", 1, "--cavity", 1).returncode
        == 2
    )


def test_any_values_can_be_named_and_3_and_4_mean_nothing_unless_they_are(tmp_path):
    assert volumes(plain(tmp_path, 255 * PLACENTA), "--placenta", 255) == (ml(PLACENTA), None)
    assert volumes(plain(tmp_path, 1000 * PLACENTA + 5 * CAVITY + FETUS), "--placenta", 1000, "--cavity", "5,6")[
        1
    ] == ml(CAVITY)
    path = plain(tmp_path, PLACENTA + 3 * FETUS + 4 * (CAVITY & ~FETUS))
    assert not {"cavity_ml", "fetus_ml"} & set(run_json("measure", path))
    found = run_json("measure", path, "--fetus", 3, "--fluid", 4)
    assert (found["cavity_ml"], found["fetus_ml"]) == (ml(CAVITY), ml(FETUS))


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_keeps_every_segment_and_its_meaning(tmp_path, source, ending):
    unlabelled = np.indices(IMAGE.shape)[2] == 0
    masks = {"Myom „ü“": FIBROID, "Fluid": CAVITY & ~FETUS & ~BALL, "Cord": BALL, "Fetus": FETUS, "Placenta": PLACENTA}
    out = tmp_path / f"out{ending}"
    run_json("convert", named(tmp_path, masks | {"Not labelled": unlabelled}), "--source", source, "-o", out)
    back = read_segmentation(out)
    assert np.array_equal(back.labels.array, PLACENTA + 2 * BALL + 3 * FETUS + 4 * masks["Fluid"] + 255 * unlabelled)
    assert (back.structures, back.provenance) == (ALL_SEGMENTS, {})
    others = {other.name: other.mask.resampled_to(IMAGE).array for other in back.others}
    assert list(others) == ["Myom „ü“", "Cord"]
    assert all(np.array_equal(mask, masks[name]) for name, mask in others.items())


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_overlapping_segment_is_kept_or_the_format_is_refused(tmp_path, source, ending):
    lake, out = PLACENTA & (X > 10), tmp_path / f"out{ending}"
    done = run("convert", named(tmp_path, {"Placenta": PLACENTA, "Lake": lake}), "--source", source, "-o", out)
    if ending in (".seg.nrrd", ".dcm"):
        back = read_segmentation(out)
        assert (measure(back, shape=False).placenta_ml, back.others[0].mask.array.sum()) == (ml(PLACENTA), lake.sum())
    else:
        assert (done.returncode, "'Lake' overlaps" in done.stderr, out.exists()) == (2, True, False)


def test_slicer_opens_the_layers_and_a_segment_that_it_adds_counts_as_an_edit(tmp_path):
    slicer = pytest.importorskip("slicer")
    made = read_segmentation(named(tmp_path, {"Placenta": PLACENTA, "Lake": PLACENTA & (X > 10)}))
    write_segmentation(made, tmp_path / "a.seg.nrrd")
    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(tmp_path / "a.seg.nrrd"))
    assert storage.ReadData(node) and storage.WriteData(node)
    assert not read_segmentation(tmp_path / "a.seg.nrrd").provenance.get("edited")
    node.GetSegmentation().AddEmptySegment("", "Bladder")
    assert storage.WriteData(node)
    back = read_segmentation(tmp_path / "a.seg.nrrd")
    assert {other.name: other.mask.array.sum() for other in back.others} == {
        "Lake": (PLACENTA & (X > 10)).sum(),
        "Bladder": 0,
    }
    assert back.provenance["edited"]


def test_an_edit_that_keeps_every_count_and_profile_is_an_edit_and_another_axis_order_is_not(tmp_path):
    before = MADE.labels.array.copy()
    before[:2, :2, 0] = np.eye(2)
    write_segmentation(replace(MADE, labels=IMAGE.with_array(before)), tmp_path / "a.nrrd")
    saved = sitk.ReadImage(tmp_path / "a.nrrd")
    saved[0, 0, 0], saved[1, 1, 0], saved[0, 1, 0], saved[1, 0, 0] = 0, 0, 1, 1
    sitk.WriteImage(saved, tmp_path / "b.nrrd")
    assert [read_segmentation(tmp_path / name).provenance for name in ("a.nrrd", "b.nrrd")] == [{}, {"edited": True}]
    assert outline_checksum(restored(MADE.labels, (1, 2, 0), (True, False, True))) == outline_checksum(MADE.labels)


def test_converted_scribbles_stay_scribbles(tmp_path):
    write_scribbles(MADE.labels, tmp_path / "strokes.seg.nrrd")
    run_json("convert", tmp_path / "strokes.seg.nrrd", "-o", tmp_path / "strokes.nii")
    assert np.array_equal(read_scribbles(tmp_path / "strokes.nii").array, MADE.labels.array)
    swapped = named(tmp_path, {"Background 1": CAVITY, "Placenta 2": PLACENTA})
    assert np.array_equal(read_scribbles(swapped).array, MADE.labels.array)


def test_an_unknown_structure_is_refused(tmp_path):
    with pytest.raises(InputError, match="no structure 'liver'"):
        read_segmentation(plain(tmp_path, PLACENTA), {"liver": 1})
