"""`python -m PlacentaSegLib.slicseg.fitting` replaces the shipped context classifiers."""

from tqdm import tqdm

from ..autocontext.classifier import WEIGHTS
from .cases import simulated_case
from .dagger import ROUNDS, SEEDS, fit_classifiers

if __name__ == "__main__":
    fit_classifiers([simulated_case(seed) for seed in tqdm(SEEDS, "simulating", disable=None)], ROUNDS, WEIGHTS)
