"""An image that the child process keeps between tasks, with what has been computed on it."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..pipeline.options import Options
from ..scanned import ScannedRegion, with_scan_facts
from ..segmentation import Segmentation
from ..volume import Floats, Volume
from . import packing
from .values import CroppedLabelMap, Found

if TYPE_CHECKING:
    from ..pipeline.session import Session


class CachedImage:
    def __init__(self, image: Volume) -> None:
        self.image = image
        self.measured: dict[bool, tuple[object, dict[str, Any]]] = {}
        """Its last section of the table, without and with the shape, and what that was measured from."""
        self._session: tuple[Options, Session] | None = None
        self._last: Segmentation | None = None

    def session(self, options: Options) -> "Session":
        from ..pipeline.session import Session

        if self._session is None or self._session[0] != options:
            self._session = options, Session(self.image, options)
        return self._session[1]

    def packed(self, segmentation: Segmentation, from_world: Floats | None = None) -> Found:
        """A result for the parent, in its scan's own frame. Its probability is large, and stays here."""
        self._last = segmentation
        if from_world is not None and not np.array_equal(from_world, np.eye(4)):
            own = Volume(self.image.array, from_world @ self.image.affine)
            others = tuple(
                replace(other, mask=Volume(other.mask.array, from_world @ other.mask.affine))
                for other in segmentation.others
            )
            moved = replace(segmentation, labels=own.with_array(segmentation.labels.array), others=others)
            segmentation = with_scan_facts(moved, own)
        return packing.packed(segmentation)

    def unpacked(self, outline: CroppedLabelMap) -> Segmentation:
        """An outline from the parent, on the whole grid; with its probability if it is still the last result."""
        segmentation = packing.unpacked(outline, self.image)
        if self._last and np.array_equal(self._last.labels.array, segmentation.labels.array):
            return replace(segmentation, probability=self._last.probability)
        return segmentation

    def in_place(self, outline: CroppedLabelMap) -> Segmentation:
        """To be measured or saved. The record's edge knows nothing of a transform or an edit, so it is found anew."""
        return with_scan_facts(packing.unpacked(outline, self.image), self.image, self._region)

    @cached_property
    def _region(self) -> ScannedRegion:
        return ScannedRegion(self.image)
