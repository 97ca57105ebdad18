"""What the labels themselves say about how far their volumes can be trusted."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from ..limits import PLACENTA_ML
from ..segmentation import CAVITY, PLACENTA, UNLABELLED, Estimate, Notice, Segmentation
from ..stack import millimetres
from ..structures import Structure
from ..volume import Mask, Volume, bounding_box

WIDE_INTERVAL = 0.2  # its half-width in log units, about ±20 %
MOST_PLACENTA_SHARE = 0.6  # of a whole uterus; a quarter is usual, and half takes next to no fluid
_STRAY_SHARE = 0.05


def truncation_notice(causes: Mapping[Structure, str]) -> Notice | None:
    """One short mark for all the structures that are cut."""
    if not causes:
        return None
    *others, last = (structure.name.lower() for structure in causes)
    names = f"{', '.join(others)} and {last}" if others else last
    volumes = "their volumes are lower bounds" if others else "its volume is a lower bound"
    by = " and ".join(dict.fromkeys(causes.values()))
    return Notice("truncated", f"The {names} {'are' if others else 'is'} cut by {by}, so {volumes}.")


def about_estimate(estimate: Estimate | None) -> Iterator[Notice]:
    if estimate and estimate.log_half_width > WIDE_INTERVAL:
        yield Notice("uncertain", f"The volume is uncertain: it could be {estimate.in_words}. Check every slice.")
    if estimate and estimate.best != 1:
        yield Notice(
            "combined_by_volume",
            "The mother moved, so the placenta's volume is a mean over stacks that could not be registered. "
            "The outline and the other measures come from the stacks that could, or from the surest one.",
        )


def missing_spacing(labels: Volume) -> Notice | None:
    """Converters write 1 mm for a spacing that they do not know: for all three, or for the one between slices."""
    spacing = labels.spacing
    if not any(abs(spacing[axis] - 1) < 1e-4 and np.ptp(np.delete(spacing, axis)) < 1e-3 for axis in range(3)):
        return None
    return Notice(
        "no_spacing",
        f"The voxels are {millimetres(spacing)}. Slices exactly 1 mm apart usually mean that "
        "the header has lost the real spacing, and then every figure here is wrong. Check it against the DICOM.",
    )


def other_labels(segmentation: Segmentation) -> Notice | None:
    """For a segmentation whose parts are merged."""
    array = segmentation.labels.array
    names = [other.name for other in segmentation.others if other.mask.array.any() and not other.cut_from]
    names += [f"Label {value}" for value in np.unique(array[array > max(PLACENTA, CAVITY)]) if value != UNLABELLED]
    if not names:
        return None
    return Notice(
        "other_labels",
        f"Not measured: {', '.join(map(repr, names[:8]))}{' and more' * (len(names) > 8)}. "
        "If one is part of the placenta or of the cavity, name it so, or choose it with --placenta or --cavity.",
    )


def implausible_share(placenta_ml: float, total_ml: float) -> Notice | None:
    if placenta_ml <= MOST_PLACENTA_SHARE * total_ml:
        return None
    return Notice(
        "implausible_share",
        f"The placenta is {placenta_ml / total_ml:.0%} of the segmented uterus. "
        "Check that it and the cavity are not swapped, and that the cavity includes the fetus.",
    )


def implausible_volume(placenta_ml: float) -> Notice | None:
    lowest, highest = PLACENTA_ML
    if lowest <= placenta_ml <= highest:
        return None
    return Notice(
        "implausible_volume",
        f"{placenta_ml:,.0f} mL is outside the {lowest} to {highest:,} mL of a placenta at the ages that MRI is used. "
        "Check the outline and the voxel size.",
    )


def pieces(placenta: Mask) -> Notice | None:
    if not placenta.any():
        return None
    part = placenta[bounding_box(placenta)]
    numbered, count = ndimage.label(part, np.ones((3, 3, 3)))
    sizes = np.bincount(numbered[part])
    stray = 1 - sizes.max() / sizes.sum()
    if stray < _STRAY_SHARE:
        return None
    return Notice(
        "pieces",
        f"The placenta is in {count} pieces, with {stray:.0%} of its volume apart from the largest. "
        "Check for skipped slices and stray islands; an accessory lobe or twins also look like this.",
    )
