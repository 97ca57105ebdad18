import json

import numpy as np
import pytest

from PlacentaSegLib.io import read_segmentation, write_image
from PlacentaSegLib.volume import Volume
from Testing.commands import run, run_json, run_process
from Testing.scribbled import case, plain_result, start_slice


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "scan é.nii.gz", tmp_path / "my scribbles.nii.gz"
    for volume, path in zip(case(), paths, strict=False):
        write_image(volume, path)
    return "scribble", *paths, "-o", tmp_path / "out.seg.nrrd"


def test_the_command_writes_the_librarys_result_and_prints_its_volume(files):
    printed = run_json(*files, "--guide", "none")
    written = read_segmentation(files[-1]).labels
    np.testing.assert_array_equal(written.array, plain_result().labels.array)
    assert printed["placenta_ml"] == pytest.approx(written.array.sum() * written.voxel_ml, abs=0.1)
    assert printed["seconds"] > 0 and printed["warnings"] == []


def test_the_paper_preset_runs_without_the_network_and_narrow_bounds_are_marked_truncated(files):
    printed = run_json(*files, "--preset", "paper", "--refine", "none", "--slices", start_slice(), start_slice() + 1)
    parameters = printed["provenance"]["parameters"]
    assert (printed["provenance"]["guide"], parameters["lambda1"], parameters["refine"]) == ("none", 40, "none")
    assert "truncated" in [warning["code"] for warning in printed["warnings"]]


def test_bad_bounds_exit_2_and_overwrite_nothing(files):
    files[-1].write_text("earlier")
    done = run(*files, "--guide", "none", "--slices", 0, 1)
    assert done.returncode == 2 and "Widen the bounds" in done.stderr and files[-1].read_text() == "earlier"


@pytest.mark.parametrize("scale", [(1000, 1000, 1000), (0.001, 0.001, 0.001), (10, 10, 5), (1, 1, 100)])
def test_a_voxel_size_in_the_wrong_unit_is_refused_instead_of_measured(files, scale):
    for volume, path in zip(case(), files[1:3], strict=False):
        write_image(Volume(volume.array, volume.affine @ np.diag([*scale, 1])), path)
    for done in (run(*files, "--guide", "none"), run("measure", files[2])):
        assert done.returncode == 2 and "spacing or its unit" in done.stderr
    assert not files[-1].exists()


def test_without_onnx_runtime_the_guide_is_refused_in_words_and_not_replaced(files, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('not installed')")
    done = run_process(*files, "--guide", "unet", cwd=tmp_path)
    assert done.returncode == 2 and "pip install onnxruntime" in done.stderr and not files[-1].exists()


def test_without_onnx_runtime_the_default_does_without_the_guide_and_says_so(files, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('not installed')")
    printed = json.loads(run_process(*files, "--json", cwd=tmp_path, check=True).stdout)
    assert printed["provenance"]["guide"] == "none" and "no_guide" in {each["code"] for each in printed["warnings"]}
