import json
import subprocess
import sys

import pytest

from Testing.commands import run_json


def test_the_demo_works_without_torch_and_its_files_bear_out_its_figures(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('not installed')")
    command = [sys.executable, "-m", "PlacentaSegLib", "demo", "--json"]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert found["dice"] > 0.7
    assert found["auto"]["dice"] > 0.7
    folder = tmp_path / "placentaseg-demo"
    again = run_json("evaluate", folder / "demo-scribble-result.seg.nrrd", folder / "demo-truth.nii.gz")
    assert again["placenta"]["dice"] == pytest.approx(found["dice"], abs=1e-3)
    assert again["placenta"]["reference_ml"] == pytest.approx(found["true_placenta_ml"], abs=0.01)
    assert {".csv", ".png", ".html"} < {path.suffix for path in folder.iterdir()}
