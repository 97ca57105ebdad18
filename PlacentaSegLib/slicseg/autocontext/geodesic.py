"""Geodesic distances within a slice."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ...regions import FAR_MM
from ...volume import Floats, Mask


class PixelGraph:
    """Each pixel of a zone joined to its eight neighbours."""

    def __init__(self, zone: Mask, spacing: Floats) -> None:
        self._zone = zone
        own = np.arange(np.count_nonzero(zone), dtype=np.int32)
        numbers = np.full(np.add(zone.shape, 2), -1, np.int32)
        numbers[1:-1, 1:-1][zone] = own
        steps = np.array([(0, 1), (1, -1), (1, 0), (1, 1)])
        ends = numbers.take(np.flatnonzero(numbers >= 0)[:, None] + steps @ [zone.shape[1] + 2, 1])
        self._ends = np.where(ends < 0, own[:, None], ends)  # a step out of the zone stays in place
        self._half_lengths = np.linalg.norm(steps * spacing, axis=1) / 2

    def geodesic_distance(self, price: Floats, seeds: Mask) -> Floats:
        """The cost of the cheapest path from a seed to each pixel, or `FAR_MM` if none. `price` is per millimetre."""
        price, starts = price[self._zone], np.arange(0, self._ends.size + 1, 4, dtype=np.int32)
        weights = (price[:, None] + price[self._ends]) * self._half_lengths
        graph = sparse.csr_array((weights.ravel(), self._ends.ravel(), starts), shape=(price.size, price.size))
        costs, sources = np.full(seeds.shape, FAR_MM, np.float32), np.flatnonzero(seeds[self._zone])
        costs[self._zone] = np.minimum(csgraph.dijkstra(graph, directed=False, indices=sources, min_only=True), FAR_MM)
        return costs
