"""The labels that minimise an `Energy` over any number of grids, by max-flow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import maxflow
import numpy as np

from ..segmentation import PLACENTA
from ..volume import Array, Floats, Labels, Mask
from .energy import Energy

PROBABILITY_FLOOR = 1e-4  # keeps −log p finite


@dataclass(frozen=True, eq=False)
class Grid:
    """Arrays of one shape, in (slice, row, column) order. A single slice gives the 2D energy."""

    probability: Floats
    image: Floats
    spacing: Floats
    scribbles: Labels
    """Hard constraints: 1 foreground, 2 background, 0 none."""
    doubt: Mask
    """The voxels that the cut decides. The others are foreground where their probability is over a half."""


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of voxels in two grids, as indices into their arrays flattened in C order. Each pair counts once."""

    first_grid: int
    second_grid: int
    first_voxels: Array
    second_voxels: Array


def minimum_cut(grids: Sequence[Grid], energy: Energy, links: Sequence[Links] = ()) -> list[Mask]:
    """The foreground of each grid."""
    graph = maxflow.Graph[float]()
    parts = [_Nodes(grid, graph, energy.on_intensity) for grid in grids]
    for nodes in parts:
        for axis, first, second in nodes.neighbours():
            values, weight, sigma = (
                (nodes.image, energy.lambda1, energy.sigma1) if axis else (nodes.shared, energy.lambda2, energy.sigma2)
            )
            weights = weight / nodes.grid.spacing[axis] * _likeness(values[first], values[second], sigma)
            _join(graph, nodes, first, nodes, second, weights)
    for link in links:
        one, other = parts[link.first_grid], parts[link.second_grid]
        weights = energy.lambda3 * _likeness(
            one.shared[link.first_voxels], other.shared[link.second_voxels], energy.sigma3
        )
        _join(graph, one, link.first_voxels, other, link.second_voxels, weights)

    undecided = [nodes for nodes in parts if nodes.free.size]
    for nodes in undecided:
        graph.add_grid_tedges(nodes.ids[nodes.free], np.maximum(nodes.gain, 0), np.maximum(-nodes.gain, 0))
    graph.maxflow()
    for nodes in undecided:
        nodes.labels[nodes.free] = ~graph.get_grid_segments(nodes.ids[nodes.free])
    return [nodes.labels.reshape(nodes.grid.doubt.shape) for nodes in parts]


class _Nodes:
    """A grid's voxels, flattened. Only the free ones are in the graph."""

    def __init__(self, grid: Grid, graph: maxflow.GraphFloat, on_intensity: bool) -> None:
        self.grid = grid
        self.image, probability, scribbles = grid.image.ravel(), grid.probability.ravel(), grid.scribbles.ravel()
        self.shared = self.image if on_intensity else probability
        self.labels = np.where(scribbles > 0, scribbles == PLACENTA, probability > 0.5)
        self.is_free = grid.doubt & (grid.scribbles == 0)
        self.free = np.flatnonzero(self.is_free)
        self.first_id = graph.get_node_count()
        self.ids = np.full(probability.size, -1, np.int32)
        self.ids[self.free] = graph.add_nodes(self.free.size)
        p = np.clip(probability[self.free].astype(np.float64), PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
        self.gain = np.log(p / (1 - p))  # the energy that each free voxel saves by being foreground

    def neighbours(self) -> Iterator[tuple[int, Array, Array]]:
        """For each axis, the pairs of neighbours of which at least one is free."""
        shape = self.is_free.shape
        for axis in range(3):
            free = np.moveaxis(self.is_free, axis, 0)
            begins = np.zeros(shape, bool)
            np.moveaxis(begins, axis, 0)[:-1] = free[:-1] | free[1:]
            first = np.flatnonzero(begins)
            yield axis, first, first + int(np.prod(shape[axis + 1 :]))

    def lean_to(self, ids: Array, labels: Mask, weights: Floats) -> None:
        """A pair with a fixed voxel is a unary term of the free one."""
        self.gain += np.bincount(ids - self.first_id, np.where(labels, weights, -weights), self.free.size)


def _likeness(first: Floats, second: Floats, sigma: float) -> Floats:
    return np.exp(-0.5 * np.square((first - second) / sigma))


def _join(graph: maxflow.GraphFloat, one: _Nodes, first: Array, other: _Nodes, second: Array, weights: Floats) -> None:
    first_ids, second_ids = one.ids[first], other.ids[second]
    first_free, second_free = first_ids >= 0, second_ids >= 0
    both, only_first, only_second = first_free & second_free, first_free & ~second_free, second_free & ~first_free
    if both.any():
        graph.add_edges(first_ids[both], second_ids[both], weights[both], weights[both])
    one.lean_to(first_ids[only_first], other.labels[second[only_first]], weights[only_first])
    other.lean_to(second_ids[only_second], one.labels[first[only_second]], weights[only_second])
