"""An online random forest with Poisson bagging, on scikit-learn's trees."""

import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sklearn
from sklearn.tree import BaseDecisionTree, ExtraTreeClassifier, ExtraTreeRegressor

from ..volume import Array, Floats, Mask

STORE_SIZE = 900
REGROWN_SHARE = 0.25
SCREENING_TREES, UNANIMOUS = 4, 0.02  # what these few trees agree on is not shown to the others


@dataclass(frozen=True, eq=False)
class Samples:
    features: Floats
    labels: Mask

    def __add__(self, other: "Samples") -> "Samples":
        return Samples(np.vstack([self.features, other.features]), np.concatenate([self.labels, other.labels]))

    def __len__(self) -> int:
        return len(self.labels)

    def at_most(self, count: int, rng: np.random.Generator) -> "Samples":
        chosen = rng.permutation(len(self))[:count]
        return Samples(self.features[chosen], self.labels[chosen])


class OnlineForest:
    """Every tree sees each arriving sample k ~ Poisson(1) times, and adds it to the counts of its leaf.

    A node takes the best of several random tests (Saffari et al. 2009): by information gain with `entropy`.
    scikit-learn's trees cannot split further once grown, so each update also grows the oldest trees anew from a
    bounded store. The store always holds the first samples, which come from the user's scribbles.
    """

    def __init__(self, first: Samples, trees: int, depth: int, seed: int, entropy: bool = False) -> None:
        # Regression on 0 and 1 splits by Gini impurity, and skips checks of the labels that cost more than the tree.
        kind = partial(ExtraTreeClassifier, criterion="entropy") if entropy else ExtraTreeRegressor
        self._new_tree = partial(kind, max_depth=depth, max_features=0.35, min_samples_leaf=4)
        self._rng = np.random.default_rng(seed)
        self._first = first
        self._later = first.at_most(0, self._rng)
        self._trees = self._grown(first, trees)

    def update(self, samples: Samples) -> None:
        self._later = samples + self._later.at_most(max(STORE_SIZE - len(samples), 0), self._rng)
        regrown = int(np.ceil(REGROWN_SHARE * len(self._trees)))
        kept = [tree.with_samples(samples, self._rng.poisson(1, len(samples))) for tree in self._trees[regrown:]]
        self._trees = kept + self._grown(self._first.at_most(STORE_SIZE // 3, self._rng) + self._later, regrown)

    def predict(self, features: Floats) -> Floats:
        """The mean of the leaves' posteriors of foreground, for an array of shape (sample, feature)."""
        first, rest = self._trees[-SCREENING_TREES:], self._trees[:-SCREENING_TREES]
        mean = np.mean([tree.votes(features) for tree in first], axis=0)
        open_ = np.flatnonzero(np.minimum(mean, 1 - mean) > UNANIMOUS)
        rows = features.take(open_, axis=0)
        mean[open_] = sum((tree.votes(rows) for tree in rest), mean[open_] * len(first)) / len(self._trees)
        return mean

    def fork(self, seed: int) -> "OnlineForest":
        """A forest that knows what this one knows, and learns apart from it."""
        twin = copy.copy(self)
        twin._rng = np.random.default_rng(seed)
        return twin

    def _grown(self, samples: Samples, count: int) -> list["_Tree"]:
        state = np.random.RandomState(self._rng.integers(2**31))
        trees = []
        for _ in range(count):
            repeats = self._rng.poisson(1, len(samples))
            repeats[0] += not repeats.any()
            model = self._new_tree(random_state=state)
            with sklearn.config_context(skip_parameter_validation=True):
                model.fit(samples.features.repeat(repeats, 0), samples.labels.repeat(repeats), check_input=False)
            trees.append(_Tree(model, np.zeros((model.tree_.node_count, 2))).with_samples(samples, repeats))
        return trees


@dataclass(frozen=True, eq=False)
class _Tree:
    model: BaseDecisionTree
    counts: Floats
    """Background and foreground samples seen by each node."""

    def leaves(self, features: Floats) -> Array:
        return self.model.tree_.apply(features)

    @cached_property
    def posterior(self) -> Floats:
        return self.counts[:, 1] / np.maximum(self.counts.sum(axis=1), 1)

    def votes(self, features: Floats) -> Floats:
        return self.posterior.take(self.leaves(features))

    def with_samples(self, samples: Samples, repeats: Array) -> "_Tree":
        seen = np.bincount(2 * self.leaves(samples.features) + samples.labels, repeats, self.counts.size)
        return _Tree(self.model, self.counts + seen.reshape(-1, 2))
