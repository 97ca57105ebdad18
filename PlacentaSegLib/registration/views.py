"""Registration of one stack to another: from the headers, then rigid, then B-spline, around the uterus."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..intensity import normalised
from ..measure.surface import depth_in_grid
from ..segmentation import CAVITY, PLACENTA
from ..volume import Floats, Mask, Volume, bounding_box
from .warp import Warp, values_at

_VOXEL_MM = 2.8
_SHADING_MM = 16  # slower changes of intensity differ between stacks, so they are taken out
_NEAR_MM, _AROUND_MM = 12, 40
_SAMPLES = 7000
_WEIGHTS = {"placenta": 1.0, "around": 0.2, "fetus": 0.04}  # the fetus moves between stacks
_SEARCH_MM, _SEARCH_STEP_MM = 36, 9
_SEARCH_BELOW = 0.7  # a rigid match under this may be a local optimum
_COARSE_MM = 5
_CONTROL_POINT_MM, _MOST_CELLS = 55, 3  # ITK's cost grows with the number of control points
_LARGEST_BEND_MM = 9
_LEAST_GAIN = 0.004
_FEWEST_POINTS = 300


@dataclass(frozen=True, eq=False)
class Registration:
    warp: Warp
    stages: tuple[str, ...]
    """Those that improved the match, and so were kept."""
    match: float
    """The correlation of the two stacks' detail around the placenta, at points that were not fitted to."""


def register_views(fixed: Volume, labels: Volume, moving: Volume) -> Registration | None:
    """Align `moving` with `fixed`, whose placenta and perhaps cavity are in `labels`. None if they hardly overlap."""
    if not (labels.array == PLACENTA).any():
        return None
    box = bounding_box(labels.array > 0, _AROUND_MM / labels.spacing)
    fixed_detail = _detail(fixed.cropped(box))
    corners = fixed_detail.to_world(np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(fixed_detail.shape) - 1))
    reach = moving.to_index(corners)
    low = np.maximum(reach.min(axis=0) - _SEARCH_MM / moving.spacing, 0).astype(int)
    high = np.minimum(reach.max(axis=0) + _SEARCH_MM / moving.spacing, moving.shape).astype(int)
    if (high - low < 2).any():
        return None
    moving_detail = _detail(moving.cropped(tuple(map(slice, low, high))))
    pair = _Pair(fixed_detail, moving_detail, labels.cropped(box).resampled_to(fixed_detail).array)
    if not pair.overlaps():
        return None

    best = Registration(Warp(), (), pair.match(Warp()))
    for name, stage in (("rigid", pair.rigid), ("search", pair.search), ("B-spline", pair.bspline)):
        if name == "search" and best.match > _SEARCH_BELOW:
            continue
        try:
            warp = stage(best.warp)
        except RuntimeError:  # ITK gives up when the stacks slide out of each other
            continue
        if (match := pair.match(warp)) > best.match + _LEAST_GAIN:
            best = Registration(warp, (*best.stages, name), match)
    return best


class _Pair:
    def __init__(self, fixed: Volume, moving: Volume, labels: np.ndarray) -> None:
        self._fixed, self._moving = fixed, moving
        near = ndimage.maximum_filter(labels == PLACENTA, 2 * np.rint(_NEAR_MM / fixed.spacing).astype(int) + 1)
        weights = np.where(labels == CAVITY, _WEIGHTS["fetus"], _WEIGHTS["around"])
        weights[near] = _WEIGHTS["placenta"]
        self._points = fixed.to_world(np.indices(fixed.shape).reshape(3, -1).T)
        self._near = near.ravel()
        self._weights = weights.ravel()
        self._centre = self._points[self._near].mean(axis=0)
        self._chance = np.random.default_rng(0).random(len(self._points))
        self._images = _as_itk(fixed), _as_itk(moving)
        self._coarse = _blurred(fixed, _COARSE_MM), _blurred(moving, _COARSE_MM)

    def overlaps(self) -> bool:
        return int((depth_in_grid(self._moving, self._points[self._near]) > 0).sum()) >= _FEWEST_POINTS

    def match(self, warp: Warp) -> float:
        held_out = np.flatnonzero(self._chance > 1 - self._weights * min(0.4, 2 * _SAMPLES / self._weights.sum()))
        points = warp.forward(self._points[held_out])
        inside = depth_in_grid(self._moving, points) > 0
        if np.count_nonzero(inside) < _FEWEST_POINTS / 3:
            return 0.0
        a, b = self._fixed.array.ravel()[held_out[inside]], values_at(self._moving, points[inside])
        return float(np.corrcoef(a, b)[0, 1]) if a.std() and b.std() else 0.0

    def search(self, start: Warp) -> Warp:
        """A rigid fit from the best of a lattice of shifts, for a mother who moved far between the stacks."""
        chosen = np.flatnonzero(self._samples(Warp(), 600))
        steps = np.arange(-_SEARCH_MM, _SEARCH_MM + 1, _SEARCH_STEP_MM)
        shifts = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 1, 3)
        points = (self._points[chosen] + shifts).reshape(-1, 3)
        seen = values_at(self._coarse[1], points) * (depth_in_grid(self._moving, points) > 0)
        seen = seen.reshape(len(shifts), -1)
        scores = seen @ self._coarse[0].array.ravel()[chosen] / (np.linalg.norm(seen, axis=1) + 1e-6)
        shifted = np.eye(4)
        shifted[:3, 3] = shifts[scores.argmax(), 0]
        return self.rigid(Warp(shifted))

    def rigid(self, start: Warp) -> Warp:
        """`start` is a shift."""
        transform = sitk.Euler3DTransform()
        transform.SetCenter(self._centre.tolist())
        transform.SetTranslation(start.rigid[:3, 3].tolist())
        for images, step_mm, samples in (
            (map(_as_itk, self._coarse), 4, _SAMPLES // 4),
            (self._images, 1, _SAMPLES // 2),
        ):
            method = self._method(self._samples(Warp(_matrix(transform)), samples))
            method.SetOptimizerAsRegularStepGradientDescent(step_mm, step_mm / 16, 40, gradientMagnitudeTolerance=1e-9)
            method.SetOptimizerScales([70.0**2] * 3 + [1] * 3)  # a radian moves the placenta by about 70 mm
            method.SetInitialTransform(transform, inPlace=True)
            method.Execute(*images)
        return Warp(_matrix(transform))

    def bspline(self, start: Warp) -> Warp:
        samples = self._samples(start, _SAMPLES)
        box = bounding_box(samples, 1)
        region = self._fixed.cropped(box)
        mesh = np.clip(np.rint(region.shape * region.spacing / _CONTROL_POINT_MM), 1, _MOST_CELLS).astype(int)
        transform = sitk.BSplineTransformInitializer(_as_itk(region), mesh.tolist())
        method = self._method(samples)
        method.SetMetricAsMeanSquares()  # half the work of correlation, and the detail has one scale already
        method.SetMovingInitialTransform(sitk.AffineTransform(start.rigid[:3, :3].ravel(), start.rigid[:3, 3]))
        method.SetOptimizerAsLBFGSB(
            1e-9, 12, maximumNumberOfFunctionEvaluations=18, lowerBound=-_LARGEST_BEND_MM, upperBound=_LARGEST_BEND_MM
        )
        method.SetInitialTransform(transform, inPlace=True)
        method.Execute(*self._images)
        coarse = region.cropped((slice(None, None, 2),) * 3)
        grid = _as_itk(coarse)
        field = sitk.TransformToDisplacementField(
            transform, sitk.sitkVectorFloat32, grid.GetSize(), grid.GetOrigin(), grid.GetSpacing(), grid.GetDirection()
        )
        return Warp(start.rigid, tuple(map(coarse.with_array, sitk.GetArrayFromImage(field).T)))

    def _samples(self, warp: Warp, count: int) -> Mask:
        """Voxels of the overlap, drawn more densely where they weigh more."""
        weights = self._weights * (depth_in_grid(self._moving, warp.forward(self._points)) > 0)
        if not weights.any():
            raise RuntimeError("The stacks no longer overlap")
        return (self._chance < weights * min(0.6, count / weights.sum())).reshape(self._fixed.shape)

    def _method(self, samples: Mask) -> sitk.ImageRegistrationMethod:
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsCorrelation()
        method.SetMetricFixedMask(_as_itk(self._fixed.with_array(samples.view(np.uint8))))
        method.SetMetricUseFixedImageGradientFilter(False)
        method.SetMetricUseMovingImageGradientFilter(False)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetNumberOfWorkUnits(1)  # the order of a sum over threads would change the result
        return method


def _detail(image: Volume) -> Volume:
    """The image on a coarser grid with right angles, less its shading and at one contrast throughout."""
    smooth = _blurred(image.with_array(normalised(image.array, (0.5, 99.5))), 0.45 * _VOXEL_MM)
    left, _, right = np.linalg.svd(image.affine[:3, :3] / image.spacing)
    extent = (np.array(image.shape) - 1) * image.spacing
    shape = np.maximum(np.rint(extent / _VOXEL_MM), 3).astype(int) + 1
    affine = image.affine.copy()
    affine[:3, :3] = left @ right * np.maximum(extent, _VOXEL_MM) / (shape - 1)
    values = ndimage.affine_transform(
        smooth.array, np.linalg.inv(image.affine) @ affine, output_shape=tuple(shape), order=1, mode="nearest"
    )
    coarse = Volume(np.sqrt(values), affine)
    detail = coarse.array - _blurred(coarse, _SHADING_MM).array
    energy = _blurred(coarse.with_array(detail * detail), _SHADING_MM).array
    return coarse.with_array(detail / np.sqrt(energy + 0.1 * energy.mean() + 1e-9))


def _blurred(volume: Volume, sigma_mm: float) -> Volume:
    return volume.with_array(ndimage.gaussian_filter(volume.array, sigma_mm / volume.spacing, truncate=2.5))


def _as_itk(volume: Volume) -> sitk.Image:
    """ITK's world is RAS here: both stacks share it, and no file is involved."""
    image = sitk.GetImageFromArray(volume.array.T)
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((volume.affine[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    return image


def _matrix(transform: sitk.Euler3DTransform) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
    matrix[:3, 3] = transform.TransformPoint((0, 0, 0))
    return matrix
