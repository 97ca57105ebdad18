import itertools
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.graphcut.cut import Grid, Links, minimum_cut
from PlacentaSegLib.graphcut.energy import Energy

ENERGY = Energy(lambda1=1.5, sigma1=0.4, lambda2=3.0, sigma2=0.3, lambda3=1.2, sigma3=0.5)


def random_grid(rng, shape):
    return Grid(
        probability=rng.uniform(0.05, 0.95, shape),
        image=rng.random(shape),
        spacing=rng.uniform(0.7, 3, 3),
        scribbles=rng.choice(3, shape, p=[0.8, 0.1, 0.1]).astype(np.uint8),
        doubt=rng.random(shape) < 0.8,
    )


def energy_of(labels, grids, links, energy):
    """The paper's equation, term by term."""
    shared = [grid.image if energy.on_intensity else grid.probability for grid in grids]
    total = 0.0
    for label, grid, values in zip(labels, grids, shared, strict=True):
        for i in np.ndindex(label.shape):
            total -= np.log(grid.probability[i] if label[i] else 1 - grid.probability[i])
            for axis in range(3):
                j = tuple(np.add(i, np.eye(3, dtype=int)[axis]))
                if j[axis] < label.shape[axis] and label[i] != label[j]:
                    in_slice = energy.lambda1 * np.exp(-((grid.image[i] - grid.image[j]) ** 2) / 2 / energy.sigma1**2)
                    across = energy.lambda2 * np.exp(-((values[i] - values[j]) ** 2) / 2 / energy.sigma2**2)
                    total += (in_slice if axis else across) / grid.spacing[axis]
    for link in links:
        a, b = link.first_grid, link.second_grid
        for i, j in zip(link.first_voxels, link.second_voxels, strict=True):
            if labels[a].flat[i] != labels[b].flat[j]:
                total += energy.lambda3 * np.exp(-((shared[a].flat[i] - shared[b].flat[j]) ** 2) / 2 / energy.sigma3**2)
    return total


def brute_force(grids, links, energy):
    fixed = [np.where(grid.scribbles > 0, grid.scribbles == 1, grid.probability > 0.5) for grid in grids]
    free = [(n, i) for n, grid in enumerate(grids) for i in np.flatnonzero(grid.doubt & (grid.scribbles == 0))]

    def labelled(choice):
        labels = [label.copy() for label in fixed]
        for (n, i), value in zip(free, choice, strict=True):
            labels[n].flat[i] = value
        return labels

    candidates = map(labelled, itertools.product([False, True], repeat=len(free)))
    return min(candidates, key=lambda labels: energy_of(labels, grids, links, energy))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "shapes",
    [[(1, 3, 4)], [(3, 2, 2)], [(2, 1, 3), (1, 2, 3)], [(2, 1, 2), (1, 2, 2), (2, 2, 1)]],
    ids=["2D", "3D", "two views", "three views"],
)
def test_the_cut_matches_brute_force(shapes, seed):
    rng = np.random.default_rng(seed)
    grids = [random_grid(rng, shape) for shape in shapes]
    links = [
        Links(a, b, rng.integers(grids[a].image.size, size=5), rng.integers(grids[b].image.size, size=5))
        for a, b in itertools.permutations(range(len(grids)), 2)
    ]
    energy = replace(ENERGY, on_intensity=seed == 3)
    for found, best in zip(minimum_cut(grids, energy, links), brute_force(grids, links, energy), strict=True):
        np.testing.assert_array_equal(found, best)


def test_a_grid_with_nothing_in_doubt_keeps_its_labels_and_still_pulls_on_another():
    def voxel(probability, doubt):
        shape = (1, 1, 1)
        return Grid(
            np.full(shape, probability), np.zeros(shape), np.ones(3), np.zeros(shape, np.uint8), np.full(shape, doubt)
        )

    grids, link = [voxel(0.6, False), voxel(0.4, True)], Links(0, 1, np.array([0]), np.array([0]))
    assert [mask.item() for mask in minimum_cut(grids[:1], ENERGY)] == [True]
    assert [mask.item() for mask in minimum_cut(grids, ENERGY)] == [True, False]
    assert [mask.item() for mask in minimum_cut(grids, ENERGY, [link])] == [True, True]
