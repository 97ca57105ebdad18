import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib.cohort.cases import cases_in_folder
from PlacentaSegLib.cohort.layout import file_name
from PlacentaSegLib.errors import InputError
from Testing.dicom_files import classic_slices, noise_volume, save


def scribbles_of(case, folder):
    return next((each.scribbles.relative_to(folder).as_posix() for each in case.sources if each.scribbles), None)


def test_a_folders_images_are_found_with_their_scribbles_and_labels_are_not_taken_for_images(tmp_path):
    files = (
        "a.nii.gz a_scribbles.seg.nrrd a.seg.nrrd b.mha b-label.nii ._b.mha notes.txt c/image.nii c/scribbles.nii "
        "c/reference.nii site/d/t2.nrrd e/scribbles.nii out/.batch/x.json out/y.nii empty/notes.txt"
    )
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    save(classic_slices(noise_volume()), tmp_path / "e" / "series")
    cases = cases_in_folder(tmp_path)
    assert {case.name: scribbles_of(case, tmp_path) for case in cases} == {
        "a": "a_scribbles.seg.nrrd",
        "b": None,
        "c": "c/scribbles.nii",
        "e": "e/scribbles.nii",
        "empty": None,
        "site_d_t2": None,
    }
    assert [case.name for case in cases if case.problem] == ["empty"]


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="no images"):
        cases_in_folder(tmp_path)


@given(st.text() | st.sampled_from(["../../x", "/etc/x", "C:\\x", "CON", "a" * 300, ".", "a\n"]))
def test_any_case_name_gives_a_plain_file_name_of_its_own(name):
    assert re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,79}", file_name(name))
    assert file_name(name).upper() != "CON"
    assert file_name(name) != file_name(f"{name}/")


def test_everything_that_looks_like_a_scan_is_a_case(tmp_path):
    for name in ["a.nii", "b.hdr", "b.img", "c.zip", "d.tar.gz", "site/e.nii", "site/f.mgz", "g/g.zip"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "h.nii").symlink_to(tmp_path / "gone.nii")
    for folder, number in ((".", 3), (".", 4), ("site/dicom", 5), ("site", 6), ("i", 7)):
        save(classic_slices(noise_volume(), number), tmp_path / folder)
    cases = cases_in_folder(tmp_path)
    assert sorted(case.name for case in cases if case.problem) == ["b", "d.tar", "h", "site_f"]
    assert sorted(case.name for case in cases if not case.problem) == [
        "a", "c", "g_g", "i", "series-3", "series-4", "site_dicom", "site_e", "site_series-6"
    ]  # fmt: skip
    exams = [case.name for case in cases_in_folder(tmp_path, exams=True)]
    assert sorted(exams) == ["a", "b", "c", "d.tar", "g", "h", "i", "series-3", "series-4", "site"]
