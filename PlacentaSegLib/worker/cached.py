"""An image that the child process keeps between tasks, with what has been computed on it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..errors import RefusalError
from ..io.record import from_record, to_record
from ..pipeline.options import Options
from ..segmentation import PLACENTA, Notice, Segmentation
from ..volume import Array, Volume, bounding_box
from .values import CroppedLabelMap

if TYPE_CHECKING:
    from ..pipeline.session import Session

_OFF_GRID = Notice(
    "off_grid",
    "The outline no longer lies on its scan's voxels, so it was resampled to them before measuring. "
    "Check that both are under the same transform.",
)


class CachedImage:
    def __init__(self, image: Volume) -> None:
        self.image = image
        self._session: tuple[Options, Session] | None = None
        self._last: Segmentation | None = None

    def session(self, options: Options) -> "Session":
        from ..pipeline.session import Session

        if self._session is None or self._session[0] != options:
            self._session = options, Session(self.image, options)
        return self._session[1]

    def packed(self, segmentation: Segmentation) -> CroppedLabelMap:
        """A result for the parent. Its probability is large, and stays here."""
        labels = segmentation.labels
        if not (labels.array == PLACENTA).any():
            raise RefusalError("No placenta is left in the result. Add a placenta stroke, or erase a background one.")
        self._last = segmentation
        return CroppedLabelMap(boxed(labels), to_record(segmentation))

    def unpacked(self, outline: CroppedLabelMap) -> Segmentation:
        """An outline from the parent, on the whole grid; with its probability if it is still the last result."""
        placed = self._placed(outline.labels)
        labels = outline.labels.resampled_to(self.image) if placed is None else self.image.with_array(placed)
        segmentation = from_record(labels, outline.record)
        if placed is None:
            return replace(segmentation, warnings=(*segmentation.warnings, _OFF_GRID))
        if self._last and np.array_equal(self._last.labels.array, placed):
            return replace(segmentation, probability=self._last.probability)
        return segmentation

    def _placed(self, box: Volume) -> Array | None:
        """None unless the box is a part of the image's grid."""
        start = np.rint(self.image.to_index(box.affine[:3, 3])).astype(int)
        where = tuple(map(slice, start, start + box.shape))
        if (start < 0).any() or (start + box.shape > self.image.shape).any():
            return None
        if not self.image.cropped(where).same_grid(box):
            return None
        whole = np.zeros_like(self.image.array, np.uint8)
        whole[where] = box.array
        return whole


def boxed(labels: Volume) -> Volume:
    return labels.cropped(bounding_box(labels.array))
