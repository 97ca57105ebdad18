import numpy as np

from PlacentaSegLib.slicseg.forest import OnlineForest, Samples


def points(centre, count=150):
    return np.random.default_rng(abs(centre)).normal(centre, 0.5, (count, 3)).astype(np.float32)


def samples(foreground, background):
    return Samples(np.vstack([points(foreground), points(background)]), np.repeat([True, False], 150))


def first_forest():
    return OnlineForest(samples(0, 4), trees=12, depth=10, seed=0)


def test_the_forest_separates_what_it_was_shown():
    forest = first_forest()
    assert forest.predict(points(0)).mean() > 0.9 and forest.predict(points(4)).mean() < 0.1


def test_the_forest_takes_in_new_samples_and_keeps_the_scribbles():
    forest = first_forest()
    assert forest.predict(points(8)).mean() < 0.2
    for _ in range(12):
        forest.update(samples(8, 12))
    assert forest.predict(points(8)).mean() > 0.8
    assert forest.predict(points(0)).mean() > 0.9 and forest.predict(points(4)).mean() < 0.1


def test_one_update_reaches_the_trees_that_are_not_grown_anew():
    forest = first_forest()
    forest.update(samples(8, -4))
    assert forest.predict(points(8)).mean() > 0.45  # the new trees alone are a quarter of the forest


def test_a_fork_learns_apart():
    forest = first_forest()
    before = forest.predict(points(8))
    forest.fork(1).update(samples(8, 12))
    np.testing.assert_array_equal(forest.predict(points(8)), before)
