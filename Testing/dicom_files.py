"""Small DICOM series, written with pydicom alone."""

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.spatial.transform import Rotation

from PlacentaSegLib.volume import Volume

PRIVATE = {"PatientName": "Secretsurname^Secretgiven", "PatientID": "SECRET4711", "PatientBirthDate": "19870615"}


def noise_volume(shape=(12, 10, 6), seed=0):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix() * (0.8, 1.3, 4.4)
    affine[:3, 3] = (-31, 12, 57)
    return Volume(np.random.default_rng(seed).integers(0, 4000, shape).astype(np.uint16), affine)


def classic_slices(volume, number=5, **attributes):
    """Slice Thickness and Spacing Between Slices are wrong on purpose."""
    uid = attributes.pop("SeriesInstanceUID", generate_uid())
    slices = []
    for index in range(volume.shape[2]):
        dataset = _dataset(volume, MRImageStorage, uid, number)
        dataset.update(_geometry(volume, index) | {"InstanceNumber": 100 - index} | attributes)
        dataset.PixelData = volume.array[:, :, index].T.astype("<u2").tobytes()
        slices.append(dataset)
    return slices


def enhanced_file(volumes_by_echo_time, number=7):
    """One file, with its frames out of order and each with its own rescale intercept."""
    frames = [(te, volume, index) for te, volume in volumes_by_echo_time.items() for index in range(volume.shape[2])]
    frames = [frames[place] for place in np.random.default_rng(0).permutation(len(frames))]
    dataset = _dataset(frames[0][1], EnhancedMRImageStorage, generate_uid(), number)
    dataset.NumberOfFrames, dataset.PerFrameFunctionalGroupsSequence = len(frames), []
    for echo_time, volume, index in frames:
        geometry = _geometry(volume, index)
        own = _groups(
            PlanePositionSequence={"ImagePositionPatient": geometry["ImagePositionPatient"]},
            MREchoSequence={"EffectiveEchoTime": echo_time},
            PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -index},
        )
        dataset.PerFrameFunctionalGroupsSequence.append(own)
    dataset.SharedFunctionalGroupsSequence = [
        _groups(
            PlaneOrientationSequence={"ImageOrientationPatient": geometry["ImageOrientationPatient"]},
            PixelMeasuresSequence={"PixelSpacing": geometry["PixelSpacing"]},
        )
    ]
    dataset.PixelData = b"".join((one.array[:, :, k].T + k).astype("<u2").tobytes() for _, one, k in frames)
    return [dataset]


def save(datasets, folder):
    """Under shuffled names without an ending."""
    folder.mkdir(parents=True, exist_ok=True)
    first = len(list(folder.iterdir()))
    paths = [folder / f"IM{first + place}" for place in np.random.default_rng(1).permutation(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def _geometry(volume, index):
    lps = np.array([-1, -1, 1])
    cosines = (volume.affine[:3, :2] / volume.spacing[:2]).T * lps
    return {
        "ImagePositionPatient": (volume.to_world((0, 0, index)) * lps).round(4).tolist(),
        "ImageOrientationPatient": cosines.ravel().round(6).tolist(),
        "PixelSpacing": volume.spacing[1::-1].round(6).tolist(),
        "SliceThickness": 3,
        "SpacingBetweenSlices": 9,
    }


def _groups(**sequences):
    groups = Dataset()
    for keyword, values in sequences.items():
        setattr(groups, keyword, [Dataset()])
        groups[keyword][0].update(values)
    return groups


def _dataset(volume, kind, series_uid, number):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.update(PRIVATE)
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.Modality = kind, generate_uid(), "MR"
    dataset.StudyInstanceUID, dataset.FrameOfReferenceUID = "1.2.3", "1.2.4"
    dataset.SeriesInstanceUID, dataset.SeriesNumber, dataset.SeriesDescription = series_uid, number, "t2 haste"
    dataset.Columns, dataset.Rows = volume.shape[:2]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.PixelRepresentation = 1, "MONOCHROME2", 0
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
    return dataset


def localiser(slices=3):
    """One series with a few thick slices in each of three planes."""
    uid, datasets = generate_uid(), []
    for seed, axes in enumerate(((0, 1, 2), (0, 2, 1), (1, 2, 0))):
        volume = Volume(noise_volume((16, 16, slices), seed).array, np.eye(4)[:, [*axes, 3]] * (2, 2, 8, 1))
        datasets += classic_slices(volume, 1, SeriesInstanceUID=uid, SeriesDescription="localizer")
    return datasets
