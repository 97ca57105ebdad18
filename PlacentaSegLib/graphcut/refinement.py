"""From a segmentation's probability to a grid for the 3D or 4D cut, and from the cut to final labels."""

import numpy as np
from scipy import ndimage

from ..labelling import smooth_outline, with_placenta
from ..regions import box_within
from ..segmentation import PLACENTA, Segmentation
from ..strokes import Strokes
from ..volume import Mask, Volume
from ..workspace import GREY_LEVELS, PLACENTA_GREY, Workspace
from .cut import Grid, minimum_cut
from .energy import CutSettings

DOUBT_MM = 4.5  # on either side of the outline, and at least one slice


class CutView:
    """One view's part in a cut.

    `grid` goes to `minimum_cut` with the settings' energy, and that grid's mask comes back through `refined`.
    `probability` holds the grid's probabilities with their place in the world, for linking it to other views.
    """

    def __init__(
        self, workspace: Workspace, segmentation: Segmentation, strokes: Strokes, settings: CutSettings
    ) -> None:
        if segmentation.probability is None:
            raise ValueError("Only a segmentation that has its probability can be refined")
        self._workspace, self._segmentation, self._strokes = workspace, segmentation, strokes
        probability = workspace.reduced(segmentation.probability.array)
        scribbles = workspace.marked(strokes.indices, strokes.values)
        slices = workspace.order.stack_range(segmentation.bounds)
        likely = (probability > 0.5) | (scribbles == PLACENTA)
        band = np.maximum(np.round(DOUBT_MM / workspace.spacing), 1).astype(int)
        self._box = box = box_within(likely, band + 1, slices)
        self.probability = workspace.image.with_array(probability).cropped(box)
        likely, image = likely[box], workspace.image.array[box] / GREY_LEVELS
        if not settings.as_published and likely.any():
            image *= PLACENTA_GREY / GREY_LEVELS / max(np.median(image[likely]), 0.01)
        doubt = ndimage.maximum_filter(likely, 2 * band + 1) & ~ndimage.minimum_filter(likely, 2 * band + 1)
        self.grid = Grid(np.ascontiguousarray(probability[box]), image, workspace.spacing, scribbles[box], doubt)

    @classmethod
    def of(
        cls, image: Volume, segmentation: Segmentation, scribbles: Volume | None, settings: CutSettings
    ) -> "CutView":
        workspace = Workspace(image, segmentation.slice_axis, settings.pixel_mm)
        return cls(workspace, segmentation, Strokes.of(image, scribbles), settings)

    def refined(self, mask: Mask) -> Segmentation:
        """The segmentation with the cut's placenta, on the image's grid."""
        whole = np.zeros(self._workspace.image.shape, bool)
        whole[self._box] = mask
        return with_placenta(self._segmentation, smooth_outline(self._workspace, whole), self._strokes)


def refine_3d(view: CutView, settings: CutSettings) -> Segmentation:
    return view.refined(minimum_cut([view.grid], settings.energy)[0])
