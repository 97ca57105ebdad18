"""The main jobs, from pressing the buttons to reading the exported file."""

import numpy as np
import pydicom
import pytest
import slicer
from scipy import ndimage

from PlacentaSegLib import segment
from PlacentaSegLib.io import read_image, read_labels, read_scribbles, write_image
from PlacentaSegLib.io.tables import write_csv
from PlacentaSegLib.measure import measure
from PlacentaSegLib.pipeline.row import result_row
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.slicseg import ScribbleSession
from PlacentaSegLib.unet.auto import segment_auto
from PlacentaSegLib.volume import Volume
from PlacentaSegModule import sample
from PlacentaSegModule.scene import nodes, segments
from PlacentaSegModule.scene.case import Case
from PlacentaSegModule.scene.result import Result
from Testing import commands, dicom_files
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
    assert "Placental edge to internal os" in user.reads("details")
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
    assert "&lt;soon&gt;" in user.reads("details")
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


@pytest.mark.parametrize("method", ["scribble", "auto"])
def test_the_panel_gives_the_labels_and_the_row_of_the_library_and_the_command_line(user, tmp_path, method):
    drawn = cases.scribbles() if method == "scribble" else None
    inputs = [tmp_path / "image.nrrd", *([tmp_path / "scribbles.nrrd"] if drawn else [])]
    for each, path in zip((cases.simulated().image, drawn), inputs, strict=False):
        write_image(each, path)
    commands.run_json(method, *inputs, "-o", tmp_path / "result.nrrd")
    commands.run_json("measure", tmp_path / "result.nrrd", "--csv", tmp_path / "command.csv")
    made = segment(read_image(inputs[0]), drawn)
    write_csv([result_row("image", made, measure(made))], tmp_path / "library.csv")

    user.choose(volume := slicer.modules.volumes.logic().AddArchetypeVolume(str(inputs[0]), "image", 0))
    user.panel.logic.configure(guide="default")
    if drawn:
        user.scribble(drawn)
    user.run("propagate" if drawn else "segment")
    labels = cases.all_labels(Result.of(user.scan).node, volume)
    assert np.array_equal(labels, made.labels.array)
    assert np.array_equal(labels, read_labels(tmp_path / "result.nrrd").array)
    (row,) = exported(user, tmp_path)
    for table in ("library.csv", "command.csv"):
        cases.assert_same_row(row, *cases.csv_rows(tmp_path / table))


def test_segments_say_how_they_were_made_and_the_outline_is_saved_as_a_dicom_seg(user, tmp_path):
    truth, image = cases.simulated().labels, cases.simulated().image
    image = image.with_array(np.rint(image.array / image.array.max() * 4000).astype(np.uint16))
    files = dicom_files.save(dicom_files.classic_slices(image), tmp_path / "series")
    user.choose(volume := sample.addVolume(read_image(files[0]), "series"))
    node = cases.give_result(volume, truth.resampled_to(user.scan.image))
    user.save_as("save", tmp_path / "none.dcm")
    assert "has none" in user.reads("message")
    volume.AddDefaultStorageNode(str(files[0]))
    for kind in ("AUTOMATIC", "SEMIAUTOMATIC"):
        user.save_as("save", path := tmp_path / f"{kind}.dcm")
        assert {each.SegmentAlgorithmType for each in pydicom.dcmread(path).SegmentSequence} == {kind}
        assert np.array_equal(read_labels(path).resampled_to(user.scan.image).array, cases.all_labels(node, volume))
        tags = segments.tags(node.GetSegmentation().GetSegment("placenta"))
        assert (tags["DICOM.SegmentAlgorithmType"], tags["DICOM.SegmentAlgorithmName"]) == (kind, "PlacentaSeg")
        cases.erase_slice(node, volume, cases.scribbled_slice() + (kind == "AUTOMATIC"))
        user.wait()


def test_t2_star_from_a_sequence_and_a_maps_mean_join_the_row_until_the_outline_changes(user, volume, tmp_path):
    truth, times = cases.simulated().labels, (12, 45, 80, 120)
    t2star, noise = np.where(truth.array == 1, 60, 200), np.random.default_rng(0).normal(0, 5, (4, 2, *truth.shape))
    echoes = [
        np.hypot(1000 * np.exp(-time / t2star) + real, other) for time, (real, other) in zip(times, noise, strict=True)
    ]
    node = cases.give_result(volume, truth)
    user.spin()
    user.ui.seriesSelector.setCurrentNode(sample.addVolume(truth.with_array(t2star / 40), "ADC"))
    user.run("signal")
    assert float(exported(user, tmp_path)[0]["map_mean"]) == pytest.approx(1.5)

    proxy = cases.add_sequence(map(truth.with_array, echoes))[1]
    user.spin()
    user.ui.seriesSelector.setCurrentNode(proxy)
    user.ui.echoesEdit.text = "12 45"
    user.press("signal")
    user.wait()
    assert "2 echo times for 4 frames" in user.reads("message")
    user.ui.echoesEdit.text = "12, 45, 80, 120"
    user.run("signal")
    user.save_as("cohort", tmp_path / "cohort.csv")
    mean = float(cases.csv_rows(tmp_path / "cohort.csv")[0]["t2star_mean_ms"])
    assert mean == pytest.approx(60, rel=0.02)
    assert f"{mean:.1f} ms" in user.reads("signal")
    assert ("T2*, mean", f"{mean:.1f} ms") in [row[1:3] for row in cases.table_rows(Case.of(user.scan).tableNode)]
    assert nodes.find(volume, "t2starMap")
    cases.erase_slice(node, volume, cases.scribbled_slice())
    user.save_as("cohort", tmp_path / "cohort.csv")
    assert [row["t2star_mean_ms"] for row in cases.csv_rows(tmp_path / "cohort.csv")] == [""]
    assert (user.reads("signal"), nodes.find(volume, "t2starMap")) == ("", None)
    user.ui.echoesEdit.text = ""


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
