"""The main jobs, from pressing the buttons to reading the exported file."""

import numpy as np
import pytest
import slicer
from scipy import ndimage

from PlacentaSegLib.io import read_labels, read_scribbles
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.slicseg import ScribbleSession
from PlacentaSegLib.unet.auto import segment_auto
from PlacentaSegLib.volume import Volume
from PlacentaSegModule import sample
from PlacentaSegModule.scene import nodes
from PlacentaSegModule.scene.case import Case
from PlacentaSegModule.scene.result import Result
from Testing import commands
from Testing.module import cases


def exported(user, folder):
    path = folder / f"case {len(list(folder.iterdir()))}.csv"
    user.save_as("export", path)
    return cases.csv_rows(path)


def millilitres(node, volume, segment="placenta"):
    return pytest.approx(cases.voxels(node, volume, segment).sum() * cases.simulated().image.voxel_ml, abs=0.001)


def uterus_slices():
    used = np.flatnonzero(cases.simulated().labels.array.any(axis=(0, 1)))
    return int(used[0]), int(used[-1])


def stroke_into(placenta):
    """The core of the placenta on a slice without scribbles."""
    index = cases.scribbled_slice() + 3
    depth = ndimage.distance_transform_edt(placenta[..., index])
    stroke = np.zeros_like(placenta)
    stroke[..., index] = depth > 0.8 * depth.max()
    return stroke


def test_scribbles_preview_propagate_and_export(user, volume, tmp_path):
    drawn = cases.scribbles().array
    user.paint("placenta", drawn == 1)
    assert "Background brush" in user.reads("next")
    user.paint("background", drawn == 2)
    user.wait()
    previewed = cases.voxels(nodes.find(volume, "preview"), volume)
    index = cases.scribbled_slice()
    assert np.flatnonzero(previewed.any(axis=(0, 1))).tolist() == [index]
    assert cases.dice(previewed[..., index], cases.simulated().labels.array[..., index] == 1) > 0.7
    assert "press Propagate" in user.reads("next")

    user.run("propagate")
    assert nodes.find(volume, "preview") is None
    (row,) = exported(user, tmp_path)
    assert float(row["placenta_ml"]) == millilitres(Result.of(user.scan).node, volume)
    assert float(row["placenta_ml"]) == pytest.approx(cases.true_ml(), rel=0.25)
    assert (row["method"], row["edited"], row["cavity_ml"]) == ("slicseg", "false", "")
    assert f"{float(row['placenta_ml']):.0f} mL" in user.reads("results")


@cases.needs_torch
def test_two_clicks_segment_and_a_stroke_corrects(user, volume, tmp_path):
    first, last = uterus_slices()
    user.click_slice("firstBound", first)
    user.click_slice("lastBound", last)
    assert f"slices {first} to {last}" in user.reads("next")
    user.run("segment")
    node = Result.of(user.scan).node
    (row,) = exported(user, tmp_path)
    assert row["method"] == "unet"
    expected = segment_auto(cases.simulated().image, slices=(first, last)).labels.array
    assert np.array_equal(cases.voxels(node, volume) + 2 * cases.voxels(node, volume, "cavity"), expected)
    assert float(row["placenta_ml"]) == millilitres(node, volume)
    assert float(row["cavity_ml"]) == millilitres(node, volume, "cavity")

    stroke = stroke_into(cases.voxels(node, volume))
    user.paint("background", stroke)
    user.run("correct")
    assert not cases.voxels(node, volume)[stroke].any()
    (corrected,) = exported(user, tmp_path)
    assert float(corrected["placenta_ml"]) == millilitres(node, volume)
    assert float(corrected["cavity_ml"]) > 0


def test_a_stroke_corrects_a_propagated_result_and_until_then_the_export_says_so(user, volume, result, tmp_path):
    session = ScribbleSession(cases.simulated().image, guide="none")
    before = session.segment(cases.scribbles())
    stroke = stroke_into(before.labels.array == 1)
    user.paint("background", stroke)
    assert "Press Correct" in user.reads("next")
    assert "scribbles_unused" in exported(user, tmp_path)[0]["warnings"]
    user.run("correct")
    after = cases.voxels(result, volume)
    assert not after[stroke].any()
    all_strokes = cases.scribbles().with_array(np.where(stroke, 2, cases.scribbles().array))
    assert np.array_equal(after, session.correct(before, all_strokes).labels.array == 1)
    (row,) = exported(user, tmp_path)
    assert float(row["placenta_ml"]) == millilitres(result, volume)
    assert "scribbles_unused" not in row["warnings"]


def test_two_views_are_refined_from_scribbles_on_one(user, volume, result, tmp_path):
    sagittal = cases.add_scan("sagittal")
    user.choose(volume, sagittal)
    user.run("refine")
    rows = exported(user, tmp_path)
    assert [(row["view"], row["method"]) for row in rows] == [("axial", "coseg"), ("sagittal", "coseg")]
    for row in rows:
        assert float(row["placenta_ml"]) == pytest.approx(cases.true_ml(), rel=0.25)
        assert float(row["combined_ml"]) == pytest.approx(cases.true_ml(), rel=0.25)
    assert "views combined" in user.reads("results")
    assert not user.button("refine").enabled
    assert not nodes.find(sagittal, "result").GetDisplayVisibility()

    cases.erase_slice(result, volume, cases.scribbled_slice() + 2)
    user.wait()
    assert "views combined" not in user.reads("results")
    assert exported(user, tmp_path)[0]["combined_ml"] == ""


@pytest.mark.parametrize("fault", ["no overlap", "another person"])
def test_a_refused_refinement_leaves_the_single_view_result(user, volume, result, fault):
    image = cases.simulated("sagittal").image
    if fault == "no overlap":
        image = Volume(image.array, image.affine + np.outer([900, 0, 0, 0], [0, 0, 0, 1]))
    else:
        image = simulate(11, plane="sagittal", pixel_mm=2.4, slice_mm=7, margin_mm=25, site="posterior").image
    stranger = sample.addVolume(image, "stranger")
    before, shown = cases.voxels(result, volume), cases.table_rows(Case.of(user.scan).tableNode)
    user.choose(volume, stranger)
    user.press("refine")
    user.wait()
    assert user.workflow.message.failed
    assert "2 is 'stranger'" in user.reads("message")
    assert np.array_equal(cases.voxels(result, volume), before)
    assert cases.table_rows(Case.of(user.scan).tableNode) == shown
    assert nodes.find(stranger, "result") is None


def test_the_os_and_the_age_reach_the_table_and_the_report(user, volume, result, tmp_path):
    labels = cases.simulated().labels
    lowest = np.argwhere(labels.array[..., uterus_slices()[0]]).mean(axis=0)
    os = labels.to_world([*lowest, uterus_slices()[0]])
    user.click("os", os)
    user.ui.weeksEdit.text = "27+3"
    user.ui.nameEdit.text = "<b>Zoë & co</b>"
    user.wait()
    assert "Placental edge to internal os" in user.reads("results")
    (row,) = exported(user, tmp_path)
    nearest = np.linalg.norm(labels.to_world(np.argwhere(cases.voxels(result, volume))) - os, axis=1).min()
    assert float(row["os_distance_mm"]) == pytest.approx(nearest, abs=labels.spacing.max())
    assert (row["case"], row["weeks"], row["peterson_position"]) == ("<b>Zoë & co</b>", "27.429", "within")

    report = tmp_path / "répört 胎盘.html"
    user.save_as("report", report)
    page = report.read_text(encoding="utf-8")
    assert "&lt;b&gt;Zoë &amp; co" in page
    assert f"{float(row['os_distance_mm']):.1f} mm" in page
    assert user.desktop.opened[-1] == str(report)


def test_an_unreadable_age_is_a_warning_and_the_volume_stays(user, result):
    user.ui.weeksEdit.text = "<soon>"
    user.wait()
    assert "&lt;soon&gt;" in user.reads("results")
    assert " mL" in user.reads("results")


def test_a_cohort_table_gains_a_row_per_scan_and_updates_it(user, volume, result, tmp_path):
    cohort = tmp_path / "cohort.csv"
    user.ui.nameEdit.text = "=P1"
    user.save_as("cohort", cohort)
    cases.erase_slice(result, volume, cases.scribbled_slice())
    user.save_as("cohort", cohort)
    (row,) = cases.csv_rows(cohort)
    assert (row["case"], row["edited"]) == ("'=P1", "true")
    assert float(row["placenta_ml"]) == millilitres(result, volume)

    user.choose(cases.add_scan("sagittal"))
    user.scribble(cases.scribbles("sagittal"))
    user.run("propagate")
    user.ui.nameEdit.text = "=P1"  # the same name by mistake must not cost the first row
    user.save_as("cohort", cohort)
    assert [each["view"] for each in cases.csv_rows(cohort)] == ["axial", "sagittal"]


def test_a_file_that_is_no_cohort_table_is_left_alone(user, result, tmp_path):
    notes = tmp_path / "notes.csv"
    notes.write_text("my,notes\n")
    user.save_as("cohort", notes)
    assert user.workflow.message.failed
    assert notes.read_text() == "my,notes\n"


@cases.needs_torch
@pytest.mark.parametrize("method", ["scribble", "auto"])
def test_on_a_real_scan_the_panel_equals_the_command_line(user, real_data, tmp_path, method):
    folder, output = real_data / "ssfse-axial", tmp_path / "result.nii.gz"
    inputs = [folder / "image.nii.gz", folder / "scribbles.nii.gz"][: 2 if method == "scribble" else 1]
    printed = commands.run_json(method, *inputs, "-o", output)
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(inputs[0]), "real", 0)
    user.panel.logic.configure(guide="default")
    for transform in (None, cases.RIGID):
        if transform is not None:
            cases.put_under(transform, volume, *nodes.own("vtkMRMLSegmentationNode"))
        user.choose(volume)
        if method == "scribble" and transform is None:
            user.scribble(read_scribbles(inputs[1]))
        user.run("propagate" if method == "scribble" else "segment")
        expected = read_labels(output).resampled_to(user.scan.image)
        assert np.array_equal(cases.voxels(Result.of(user.scan).node, volume), expected.array == 1)
        assert float(exported(user, tmp_path)[0]["placenta_ml"]) == pytest.approx(printed["placenta_ml"], abs=0.01)
