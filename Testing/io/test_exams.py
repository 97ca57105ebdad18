import shutil
import zipfile

import numpy as np
import pytest
from pydicom.fileset import FileSet

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import folders, write_image, write_scribbles
from PlacentaSegLib.io.exams import Source, read_exam, read_stack_image, read_stacks
from Testing.dicom_files import classic_slices, enhanced_file, localiser, noise_volume, save

FIRST, SECOND = noise_volume(seed=1), noise_volume((14, 10, 7), seed=2)


def study():
    return [*classic_slices(FIRST, 5), *classic_slices(SECOND, 6), *localiser()]


def readable(exam):
    return {stack.name: stack.image.checksum for stack in exam.stacks if stack.image}


def problems(exam):
    return {stack.name: stack.problem for stack in exam.stacks if not stack.image}


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


def with_dicomdir(folder):
    files = FileSet()
    for number, dataset in enumerate(study()):
        dataset.update({"StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1", "InstanceNumber": number + 1})
        files.add(dataset)
    files.write(folder)
    return folder / "DICOMDIR"


@pytest.mark.parametrize("form", ["folder", "zip", "DICOMDIR", "zipped DICOMDIR", "twice", "link"])
def test_a_study_reads_the_same_in_every_form_and_each_stack_can_be_read_again(tmp_path, form):
    path = folder = tmp_path / "wömän 1"
    if "DICOMDIR" in form:
        path = with_dicomdir(folder)
    else:
        save(study(), folder / "DICOM")
    if form == "twice":
        shutil.copytree(folder / "DICOM", folder / "copy")
    if form == "link":
        (folder / "DICOM").rename(tmp_path / "elsewhere")
        (folder / "DICOM").symlink_to(tmp_path / "elsewhere")
        (folder / "loop").symlink_to(folder)
    for name, content in (("README.txt", b"hello"), ("viewer.exe", bytes(999)), ("._IM1", b"x"), ("empty", b"")):
        (folder / name).write_bytes(content)
    exam = read_exam(zipped(folder) if "zip" in form else path)
    assert (exam.name, sorted(readable(exam).values())) == ("wömän 1", sorted([FIRST.checksum, SECOND.checksum]))
    assert list(problems(exam).values()) == ["It is one plane of a localiser."] * 3
    assert sorted(stack.plane for stack in exam.stacks if not stack.image) == ["axial", "coronal", "sagittal"]
    for stack in (each for each in exam.stacks if each.image):
        assert read_stack_image(stack.source, stack.series).checksum == stack.image.checksum


def test_a_damaged_slice_spoils_only_its_own_series_and_is_named(tmp_path):
    paths = save(study(), tmp_path)
    paths[2].write_bytes(paths[2].read_bytes()[:300])
    exam = read_exam(tmp_path)
    assert readable(exam) == {"series-6": SECOND.checksum}
    assert "missing or uneven" in problems(exam)["series-5"] and paths[2].name in problems(exam)["unreadable-files"]


def test_files_of_every_kind_are_listed_and_results_and_labels_are_not(tmp_path):
    folder = tmp_path / "exam"
    for name in ("a.nii.gz", "a.nrrd", "a_mask.nii.gz", "out/.batch/x.nii", "out/y.nii", "inner/b.mha"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(FIRST, folder / name)
    zipped(folder / "inner")
    shutil.rmtree(folder / "inner")
    for name in ("cut.nii.gz", "old.hdr", "old.img", "more.tar.gz", "broken.zip", "broken.dcm"):
        (folder / name).write_bytes(b"\x1f\x8b cut short")
    exam = read_exam(folder)
    assert list(readable(exam)) == ["a", "a-2", "inner_inner_b"]
    assert sorted(problems(exam)) == ["broken", "cut", "more.tar", "old", "unreadable-files"]
    assert read_stack_image(exam.stacks[-1].source, exam.stacks[-1].series).checksum == FIRST.checksum


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"PatientID": "OTHER"}, "more than one patient"),
        ({"PatientName": "Other^Woman"}, "more than one patient"),
        ({"StudyInstanceUID": "1.2.9", "StudyDate": "20200301"}, "different days"),
    ],
)
@pytest.mark.parametrize("where", ["folder", "zip within", "two rows"])
def test_two_women_or_two_visits_are_never_one_exam(tmp_path, other, cause, where):
    save(classic_slices(FIRST, 5, StudyDate="20200101"), tmp_path / "a")
    save(classic_slices(SECOND, 5, **other), tmp_path / "b")
    if where == "zip within":
        zipped(tmp_path / "b")
        shutil.rmtree(tmp_path / "b")
    with pytest.raises(InputError, match=cause) as caught:
        read_stacks([Source(tmp_path / name) for name in ("ab" if where == "two rows" else ".")])
    assert "Secret" not in str(caught.value) and "Other" not in str(caught.value)


def test_of_several_echoes_one_is_taken(tmp_path):
    later = FIRST.with_array(FIRST.array // 2)
    save(enhanced_file({40: FIRST, 120: later}), tmp_path)
    assert readable(read_exam(tmp_path)) == {"series-7.1": FIRST.checksum}
    assert [bool(stack.image) for stack, _ in read_stacks([Source(tmp_path, frame=1)])] == [False, True]


def test_scribbles_find_their_series_or_are_refused(tmp_path):
    save([*study(), *classic_slices(FIRST.with_array(FIRST.array // 2), 8)], tmp_path)
    write_scribbles(SECOND.with_array(np.ones(SECOND.shape, np.uint8)), tmp_path / "scribbles.seg.nrrd")
    write_scribbles(FIRST.with_array(np.ones(FIRST.shape, np.uint8)), named := tmp_path / "series-8_scribbles.nii")
    assert [stack.name for stack in read_exam(tmp_path).stacks if stack.scribbles] == ["series-6", "series-8"]
    named.rename(tmp_path / "my_scribbles.nii")
    with pytest.raises(InputError, match="Cannot tell which stack"):
        read_exam(tmp_path)


def test_a_zip_that_is_cut_short_empty_or_too_large_is_refused(tmp_path, monkeypatch):
    save(study(), tmp_path / "exam")
    (tmp_path / "cut.zip").write_bytes((tmp_path / zipped(tmp_path / "exam")).read_bytes()[:900])
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    monkeypatch.setattr(folders, "LARGEST_ZIP_BYTES", 1000)
    for name, cause in (("cut", "cut short"), ("empty", "no scans"), ("exam", "Unpack it")):
        with pytest.raises(InputError, match=cause):
            read_exam(tmp_path / f"{name}.zip")
