"""What the labels themselves say about how far their volumes can be trusted."""

import numpy as np
from scipy import ndimage

from ..limits import PLACENTA_ML
from ..segmentation import CAVITY, PLACENTA, UNLABELLED, Notice, Segmentation
from ..stack import millimetres
from ..structures import Structure
from ..volume import Mask, Volume, bounding_box

_STRAY_SHARE = 0.05


def truncation(segmentation: Segmentation, structure: Structure, mask: Mask) -> Notice | None:
    """The warning for a structure that may go on where it was not segmented."""
    if structure.label in segmentation.cut_by_bounds:
        cause = "goes on past the bounding slices", "Widen the bounds"
    elif not mask.any():
        return None
    elif any(mask[(slice(None),) * axis + (end,)].any() for axis in range(3) for end in (0, -1)):
        cause = "reaches the edge of the stack", "Check that the outline has not leaked there"
    elif (segmentation.labels.array[bounding_box(mask, 1)] == UNLABELLED).any():
        cause = "lies beside voxels marked as not labelled (255)", "Label every slice"
    else:
        return None
    return Notice("truncated", f"The {structure.name.lower()} {cause[0]}, so its volume is a lower bound. {cause[1]}.")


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


def other_labels(labels: Volume) -> Notice | None:
    others = labels.array > max(PLACENTA, CAVITY)
    if not others.any() or (labels.array[others] == UNLABELLED).all():
        return None
    return Notice(
        "other_labels", "There are labels besides 1 and 2. Check that 1 is the placenta and 2 the uterine cavity."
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
