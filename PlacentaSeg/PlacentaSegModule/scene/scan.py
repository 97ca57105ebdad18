"""One stack: a volume node with its bounding slices and its scribbles."""

import hashlib
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import vtk

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.stack import acquired_axis
from PlacentaSegLib.structures import SCRIBBLE_SEGMENTS
from PlacentaSegLib.volume import Floats, Volume

from . import nodes, segments
from .geometry import asVolume, moved, toWorld
from .nodes import Node
from .points import Point

SCRIBBLES = "scribbles"

_lastSummed: dict[str, tuple[int, str]] = {}


@dataclass(frozen=True, eq=False)
class Marks:
    """Segments as they lie on a scan, in the frame of `Scan.image`."""

    labels: Volume
    values: frozenset[int]
    digest: str
    """Changes when a voxel does, or when they move against the scan. Saving and cropping leave it alone."""

    @classmethod
    def on(cls, grid: Volume, painted: segments.Painted, labels: Volume) -> "Marks":
        """`labels` are the painted ones in the grid's frame."""
        place = np.rint(1000 * np.linalg.solve(grid.affine, labels.affine)).astype(int)
        digest = hashlib.sha256(f"{painted.checksum}{labels.shape}{place.tolist()}".encode()).hexdigest()
        return cls(labels, painted.values, digest)


@dataclass(frozen=True)
class Scan:
    volume: Node
    axis: int | None = field(default=None, compare=False)
    """To count slices along another axis than the acquired one, as scribbles on cubic voxels may have chosen."""

    @property
    def name(self) -> str:
        return self.volume.GetName() or ""

    @property
    def image(self) -> Volume:
        """Without its transform, so that it is segmented exactly as its file would be."""
        data = self.volume.GetImageData()
        if data is None or data.GetPointData().GetScalars() is None:
            raise InputError(f"'{self.name}' holds no image. Choose another volume.")
        if self.volume.IsA("vtkMRMLLabelMapVolumeNode"):
            raise InputError(f"'{self.name}' is a label map. Choose the MRI scan.")
        if (count := data.GetNumberOfScalarComponents()) > 1:
            raise InputError(
                f"'{self.name}' has {count} values for each voxel: it is RGB colour or has several echoes. "
                "Make one grey volume of it with the Vector to Scalar Volume module."
            )
        matrix = vtk.vtkMatrix4x4()
        self.volume.GetIJKToRASMatrix(matrix)
        return asVolume(data, matrix)

    @property
    def voxels(self) -> str:
        """A checksum. A sequence keeps its node and its geometry from frame to frame, so only this tells them apart."""
        image, modified = self.image, self.volume.GetImageData().GetMTime()
        if _lastSummed.get(self.volume.GetID(), (None,))[0] != modified:
            sums = [zlib.crc32(plane) for plane in image.array.T]
            either = min(sums, sums[::-1])  # Slicer reverses a left-handed volume as it loads a scene
            _lastSummed[self.volume.GetID()] = modified, hashlib.sha256(str(either).encode()).hexdigest()[:16]
        return _lastSummed[self.volume.GetID()][1]

    @property
    def toWorld(self) -> Floats:
        return toWorld(self.volume)

    @property
    def worldImage(self) -> Volume:
        return moved(self.image, self.toWorld)

    def keyed(self, *, world: bool = False) -> tuple[Hashable, Volume]:
        """The image for the worker, with a key that changes whenever it does."""
        inWorld = self.worldImage  # refuses a non-linear transform either way
        image = inWorld if world else self.image
        return (self.volume.GetImageData().GetMTime(), image.affine.tobytes()), image

    @property
    def sliceAxis(self) -> int:
        return acquired_axis(self.image) if self.axis is None else self.axis

    @property
    def sliceNormal(self) -> Floats:
        normal = np.linalg.inv(self.worldImage.affine[:3, :3])[self.sliceAxis]
        return normal / np.linalg.norm(normal)

    @property
    def boundPoints(self) -> tuple[Point, Point]:
        axial = np.abs(self.sliceNormal).argmax() == 2
        first, last = ("Inferior slice", "Superior slice") if axial else ("First slice", "Last slice")
        return Point(self.volume, "firstBound", first, self.volume), Point(self.volume, "lastBound", last, self.volume)

    def sliceOf(self, point: Point) -> int | None:
        position = point.position
        return None if position is None else round(self.worldImage.to_index(position)[self.sliceAxis])

    def bounds(self, scribbles: Marks | None = None) -> tuple[int, int] | None:
        """The two clicked slices; None if neither was clicked."""
        points = self.boundPoints
        first, last = indices = [self.sliceOf(point) for point in points]
        if first is None and last is None:
            return None
        for point, index in zip(points, indices, strict=True):
            if index is None:
                raise InputError(f"Click the {point.label.lower()} too, or press Clear.")
            if not 0 <= index < self.image.shape[self.sliceAxis]:
                raise InputError(f"The point for the {point.label.lower()} lies outside the stack. Click it again.")
        if scribbles and acquired_axis(self.image, scribbles.labels.array) != self.sliceAxis:
            raise InputError("The scribbles lie in another plane than the two clicked slices. Press Clear.")
        assert first is not None and last is not None
        return first, last

    def segmentationNode(self, role: str, name: str) -> Node:
        """The scan's segmentation node of this role, which is created if need be."""
        return nodes.find(self.volume, role) or self.newSegmentationNode(role, name)

    def newSegmentationNode(self, role: str, name: str) -> Node:
        node = nodes.create(self.volume, role, "vtkMRMLSegmentationNode", f"{self.name} {name}", self.volume)
        node.SetReferenceImageGeometryParameterFromVolumeNode(self.volume)
        return node

    def scribblesNode(self) -> Node:
        node = self.segmentationNode(SCRIBBLES, "scribbles")
        for structure in SCRIBBLE_SEGMENTS:
            segments.ensure(node, structure)
        return node

    def scribbles(self, node: Node | None = None, labels: Mapping[str, int] | None = None) -> Marks | None:
        """Its own, or those in another node. `labels` gives the label value of each segment ID to use."""
        node = node or nodes.find(self.volume, SCRIBBLES)
        return self.marks(node, labels or segments.labelsOf(node, SCRIBBLE_SEGMENTS)) if node else None

    def marks(self, node: Node, labels: Mapping[str, int]) -> Marks | None:
        if not (painted := segments.read(node, labels)):
            return None
        return Marks.on(self.image, painted, moved(painted.labels, np.linalg.solve(self.toWorld, toWorld(node))))
