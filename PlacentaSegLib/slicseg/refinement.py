"""From a segmentation's probability to a grid for the 3D or 4D cut, and from the cut to final labels."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..graphcut import Grid, minimum_cut
from ..segmentation import CAVITY, PLACENTA, Segmentation
from ..volume import Mask, Volume, bounding_box
from .parameters import Parameters
from .patch import PLACENTA_GREY, energy_of
from .strokes import Strokes
from .workspace import GREY_LEVELS, Workspace

DOUBT_MM = 4.5


class CutView:
    """One view's part in a cut.

    `grid` goes to `minimum_cut` with `energy_of(parameters)`, and that grid's mask comes back through `refined`.
    `probability` holds the grid's probabilities with its place in the world, for linking it to other views.
    """

    def __init__(
        self, workspace: Workspace, segmentation: Segmentation, strokes: Strokes, parameters: Parameters
    ) -> None:
        assert segmentation.probability is not None, "Only a segmentation with its probability can be refined"
        self._workspace, self._segmentation, self._strokes = workspace, segmentation, strokes
        probability = workspace.reduced(segmentation.probability.array)
        scribbles = workspace.marked(strokes.indices, strokes.values)
        slices = workspace.order.stack_range(segmentation.bounds)
        probability[: slices.start] = probability[slices.stop :] = 0
        likely = (probability > 0.5) | (scribbles == PLACENTA)
        band = np.maximum(np.round(DOUBT_MM / workspace.spacing), 1).astype(int)
        box = bounding_box(likely, band + 1) if likely.any() else (slice(0, 1),) * 3
        self._box = (
            slice(max(box[0].start, slices.start), max(min(box[0].stop, slices.stop), slices.start + 1)),
            *box[1:],
        )
        self.probability = workspace.image.with_array(probability).cropped(self._box)
        probability, likely = np.ascontiguousarray(probability[self._box]), likely[self._box]
        image = workspace.image.array[self._box] / GREY_LEVELS
        if parameters.adaptive and likely.any():
            image *= PLACENTA_GREY / GREY_LEVELS / max(np.median(image[likely]), 0.01)
        doubt = ndimage.maximum_filter(likely, 2 * band + 1) & ~ndimage.minimum_filter(likely, 2 * band + 1)
        self.grid = Grid(probability, image, workspace.spacing, scribbles[self._box], doubt)

    @classmethod
    def of(
        cls, image: Volume, segmentation: Segmentation, scribbles: Volume | None, parameters: Parameters
    ) -> "CutView":
        workspace = Workspace(image, segmentation.slice_axis, parameters.pixel_mm)
        return cls(workspace, segmentation, Strokes(image, scribbles), parameters)

    def refined(self, mask: Mask) -> Segmentation:
        """The segmentation with the cut's placenta, on the image's grid."""
        whole = np.zeros(self._workspace.image.shape, bool)
        whole[self._box] = mask
        return with_placenta(self._segmentation, smooth_outline(self._workspace, whole), self._strokes)


def refine_3d(view: CutView, parameters: Parameters) -> Segmentation:
    return view.refined(minimum_cut([view.grid], energy_of(parameters))[0])


def smooth_outline(workspace: Workspace, mask: Mask) -> Mask:
    """A mask on the working grid, on the image's grid without the steps of the coarser pixels."""
    smooth = np.zeros(mask.shape, np.float32)
    if mask.any():
        box = bounding_box(mask, [0, 3, 3])
        sigma = 0.8 * workspace.pixel_mm / workspace.spacing[1:]
        ndimage.gaussian_filter(mask[box].astype(np.float32), sigma, output=smooth[box], truncate=2.5, axes=(1, 2))
    return workspace.restored(smooth, 0.5)


def with_placenta(segmentation: Segmentation, placenta: Mask, strokes: Strokes) -> Segmentation:
    """The segmentation with another placenta, obeying the strokes. Its cavity gives way, and does not grow."""
    labels = placenta.astype(np.uint8)
    if segmentation.has_cavity:
        labels[(segmentation.labels.array == CAVITY) & ~placenta] = CAVITY
    strokes.impose_on(labels)
    return replace(segmentation, labels=segmentation.labels.with_array(labels))
