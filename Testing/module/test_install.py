"""The extension as CMake installs it, and the checkout as Slicer loads it."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOT_IN_SLICER = "torch onnxruntime sklearn maxflow matplotlib nibabel highdicom filelock jinja2 joblib safetensors tqdm"

# Run without `site`, so that an editable install of the project cannot stand in for missing files.
LOAD_AS_SLICER_DOES = """
import json, sys
from pathlib import Path
from types import SimpleNamespace

modules, packages, heavy = sys.argv[1:]
sys.path.append(packages)
from standin.application import start
desktop = start()
sys.path.insert(0, modules)
import slicer
later = {name: vars(slicer).pop(name) for name in dir(slicer) if "Markups" in name or "Segment" in name}
import PlacentaSeg, PlacentaSegLib
vars(slicer).update(later)  # Slicer's own modules may load after this one

about = SimpleNamespace()
with desktop.starting_up():
    PlacentaSeg.PlacentaSeg(about)
    panel = PlacentaSeg.PlacentaSegWidget(desktop.new_panel_area())
    panel.setup()
    panel.enter()
(source,) = slicer.modules.sampleDataSources["PlacentaSeg"]
print(json.dumps({
    "library": PlacentaSegLib.__file__,
    "icon": not about.icon.pixmap(32, 32).isNull(),
    "thumbnail": Path(source.thumbnailFileName).is_file(),
    "terminology": slicer.modules.terminologies.logic().GetNumberOfCategoriesInTerminology("PlacentaSeg"),
    "heavy": sorted(set(heavy.split()) & set(sys.modules)),
    "worker": panel.logic.worker.process is not None,
}))
panel.cleanup()
"""


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if not any(part == "__pycache__" or part[0] == "." for part in path.parts)}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not shutil.which("cmake"):
        pytest.skip("Installing the extension needs CMake")
    folder = tmp_path_factory.mktemp("extension é")
    slicer_dir = f"-DSlicer_DIR={ROOT / 'Testing' / 'standin'}"
    subprocess.run(["cmake", "-S", ROOT, "-B", folder / "build", slicer_dir], check=True)
    subprocess.run(["cmake", "--install", folder / "build", "--prefix", folder], check=True)
    return folder / "qt-scripted-modules"


def test_cmake_installs_exactly_the_files_on_disk(installed):
    expected = files_in(ROOT / "PlacentaSeg") - {Path("CMakeLists.txt")} | {Path("pyproject.toml"), Path("LICENSE")}
    expected |= {
        folder / path for folder in map(Path, ("PlacentaSegLib", "Resources")) for path in files_in(ROOT / folder)
    }
    assert files_in(installed) == expected
    assert Path("PlacentaSegLib/unet/shipped.safetensors") in expected
    assert [path.name for path in installed.glob("*.py")] == ["PlacentaSeg.py"], "Slicer loads each one as a module"


@pytest.mark.parametrize("layout", ["installed", "checkout"])
def test_the_module_loads_finds_its_resources_and_imports_nothing_heavy(layout, request, tmp_path):
    root = request.getfixturevalue("installed") if layout == "installed" else ROOT
    modules = root if layout == "installed" else ROOT / "PlacentaSeg"
    shutil.copytree(ROOT / "Testing" / "standin", tmp_path / "standin")
    arguments = [modules, sysconfig.get_path("platlib"), f"{NOT_IN_SLICER} scipy SimpleITK pydicom"]
    done = subprocess.run(
        [sys.executable, "-S", "-c", LOAD_AS_SLICER_DOES, *arguments], capture_output=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr.decode()
    library = str(root / "PlacentaSegLib" / "__init__.py")
    expected = {"library": library, "icon": True, "thumbnail": True, "terminology": 1, "heavy": [], "worker": False}
    assert json.loads(done.stdout) == expected


def test_the_logic_and_the_guidance_import_without_qt():
    imports = "import PlacentaSegModule.logic, PlacentaSegModule.workflow, PlacentaSegModule.guidance"
    script = f"import sys; sys.modules['qt'] = None; {imports}"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT / "PlacentaSeg").returncode == 0


def test_the_sample_needs_no_package_that_slicer_lacks():
    script = f"""
import sys
from PlacentaSegLib.worker.__main__ import tasks
tasks.simulate(planes=[dict(seed=1, pixel_mm=4, slice_mm=9)], progress=lambda *_: None)
assert not sys.modules.keys() & {NOT_IN_SLICER.split()}
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_neither_the_catalogue_entry_nor_cmake_pulls_in_another_extension():
    assert json.loads((ROOT / "PlacentaSeg.json").read_text())["build_dependencies"] == []
    assert re.findall(r'EXTENSION_DEPENDS "(.*)"', (ROOT / "CMakeLists.txt").read_text()) == ["NA"]
