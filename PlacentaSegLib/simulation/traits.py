"""What sets one simulated person apart from another."""

from dataclasses import dataclass

from numpy.random import Generator

# The middle of the placenta, as a direction (right, anterior, superior) from the middle of the uterus.
SITES = {
    "anterior": (0, 1, 0.1),
    "posterior": (0, -1, 0.15),
    "lateral": (1, 0, 0.1),
    "fundal": (0, 0, 1),
    "previa": (0, 0, -1),
}


@dataclass(frozen=True)
class Traits:
    pregnant: bool
    weeks: float
    site: str
    """Of the placenta: anterior, posterior, lateral, fundal or previa."""
    two_lobes: bool
    twins: bool
    thick_wall: bool
    bright_wall: bool
    fibroids: bool
    on_her_side: bool
    folded: bool
    """The uterus is flattened, and folds round the spine."""
    lobulated: bool
    """The placenta is dark, but for the middle of each cotyledon."""

    @classmethod
    def random(cls, rng: Generator) -> "Traits":
        return cls(
            pregnant=True,
            weeks=min(max(rng.triangular(12, 32, 44), 16.0), 40.0),
            site=str(rng.choice(list(SITES), p=(0.28, 0.26, 0.14, 0.12, 0.2))),
            two_lobes=rng.random() < 0.1,
            twins=rng.random() < 0.08,
            thick_wall=rng.random() < 0.42,
            bright_wall=rng.random() < 0.36,
            fibroids=rng.random() < 0.18,
            on_her_side=rng.random() < 0.25,
            folded=rng.random() < 0.3,
            lobulated=rng.random() < 0.25,
        )

    @property
    def maturity(self) -> float:
        """0 at 16 weeks, 1 at term."""
        return min(max((self.weeks - 16) / 24, 0.0), 1.0)
