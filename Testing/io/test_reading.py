import gzip
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_image, read_labels, read_scribbles, read_segmentation, write_image
from Testing.dicom_files import noise_volume

VOLUME = noise_volume((30, 20, 8))


def nifti(path, array=VOLUME.array, affine=VOLUME.affine, **header):
    image = nib.Nifti1Image(array, affine)
    for key, value in header.items():
        image.header[key] = value
    image.to_filename(path)
    return path


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha", ".nhdr", ".mhd"])
def test_files_from_itk_land_where_itk_puts_them(tmp_path, ending):
    theirs = sitk.ReadImage(nifti(tmp_path / "a.nii"))
    sitk.WriteImage(theirs, tmp_path / f"b{ending}", True)
    ours = read_image(tmp_path / f"b{ending}")
    assert ours.array[3, 5, 7] == theirs[3, 5, 7]
    assert ours.to_world((3, 5, 7)) * (-1, -1, 1) == pytest.approx(
        theirs.TransformIndexToPhysicalPoint((3, 5, 7)), abs=1e-3
    )


def test_a_nifti_without_orientation_lands_where_itk_puts_it(tmp_path):
    path = nifti(tmp_path / "a.nii", affine=None, pixdim=[1, 2, 3, 4, 1, 1, 1, 1])
    expected = sitk.ReadImage(path).TransformIndexToPhysicalPoint((3, 5, 7))
    assert read_image(path).to_world((3, 5, 7)) * (-1, -1, 1) == pytest.approx(expected)


@pytest.mark.parametrize("ending", [".nii.gz", ".nii", ".nrrd", ".mha"])
def test_a_file_cut_short_anywhere_is_refused(tmp_path, ending):
    path = tmp_path / f"a{ending}"
    write_image(VOLUME, path)
    whole = path.read_bytes()
    for length in [*range(0, len(whole), len(whole) // 25), len(whole) - 3]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged, cut short"):
            read_image(path)


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_corrupted_compressed_voxels_are_refused(tmp_path, ending):
    path = tmp_path / f"a{ending}"
    write_image(VOLUME, path)
    whole = path.read_bytes()
    for at in range(len(whole) // 4, len(whole) - 20, len(whole) // 20):
        for damaged in (whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :], whole[:at].ljust(len(whole), b"\0")):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                read_image(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_an_oversized_file_is_refused_from_its_header_under_a_memory_cap(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(10_000)))
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n"
    )
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 4000 4000 4000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    script = (
        "import os, resource, sys; os.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))\n"
        "from PlacentaSegLib.cli.main import main\n"
        "print([main(['measure', path]) for path in sys.argv[1:]])"
    )
    done = subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.stdout.strip() == "[2, 2, 2]"
    assert done.stderr.count("over the limit") == 3


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize("is_vector", [False, True])
def test_several_frames_or_colours_are_refused_and_one_frame_just_works(tmp_path, ending, is_vector):
    def written(count):
        frames = [sitk.GetImageFromArray(VOLUME.array.T.astype(np.uint8))] * count
        sitk.WriteImage(sitk.Compose(frames) if is_vector else sitk.JoinSeries(frames), tmp_path / f"a{ending}")
        return tmp_path / f"a{ending}"

    with pytest.raises(InputError, match=r"4D .* or RGB .* --frame, from 0 to 2"):
        read_image(written(3))
    assert np.array_equal(read_image(written(1)).array, VOLUME.array.astype(np.uint8))


def test_an_rgb_nifti_is_refused(tmp_path):
    with pytest.raises(InputError, match="RGB"):
        read_image(nifti(tmp_path / "a.nii", np.zeros((4, 4, 4), [(colour, "u1") for colour in "RGB"])))


def test_nifti_2_big_endian_metres_and_upper_case_names_read_like_any_other(tmp_path):
    image = nib.Nifti2Image(VOLUME.array, np.diag([1e-3] * 3 + [1]) @ VOLUME.affine, nib.Nifti2Header(endianness=">"))
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii.gz")
    found = read_image((tmp_path / "a.nii.gz").rename(tmp_path / "B.NII.GZ"))
    assert found.same_grid(VOLUME)
    assert found.array.dtype.isnative
    assert np.array_equal(found.array, VOLUME.array)


@pytest.mark.parametrize(
    ("affine", "pixdim", "cause"), [(VOLUME.affine, (0.8, 1.3, 3), "two voxel sizes"), (None, (0.8, 0.8, 0), "zero")]
)
def test_a_voxel_size_that_is_contradictory_or_zero_is_refused(tmp_path, affine, pixdim, cause):
    whole = nifti(tmp_path / "a.nii", affine=affine).read_bytes()
    (tmp_path / "a.nii").write_bytes(whole[:80] + np.array(pixdim, "<f4").tobytes() + whole[92:])
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.nii")


def test_labels_may_be_stored_as_floats(tmp_path):
    labels = read_labels(nifti(tmp_path / "a.nii", (VOLUME.array % 3).astype(np.float32)))
    assert labels.array.dtype == np.uint8
    assert np.array_equal(labels.array, VOLUME.array % 3)


@pytest.mark.parametrize(
    ("read", "array", "cause"),
    [
        (read_labels, VOLUME.array, "not a label map"),
        (read_labels, VOLUME.array / 4000, "not a label map"),
        (read_labels, VOLUME.array * np.nan, "not a label map"),
        (read_scribbles, VOLUME.array % 200, "image comes first"),
        (read_segmentation, VOLUME.array % 200, "as an image does"),
        (read_segmentation, VOLUME.array % 2 * 255, "no placenta"),
    ],
)
def test_a_file_of_the_wrong_kind_is_not_taken_for_labels(tmp_path, read, array, cause):
    with pytest.raises(InputError, match=cause):
        read(nifti(tmp_path / "a.nii", array))


@pytest.mark.parametrize("read", [read_image, read_labels])
def test_a_missing_file_or_an_unknown_format_is_named(tmp_path, read):
    with pytest.raises(InputError, match=r"no file or folder .*a\.png"):
        read(tmp_path / "a.png")
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"ends in .*\.nii\.gz"):
        read(tmp_path / "a.png")
