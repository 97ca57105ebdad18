"""One graph builder for the 2D, 3D and 4D energies."""

from .cut import Grid, Links, minimum_cut
from .energy import Energy

__all__ = ["Energy", "Grid", "Links", "minimum_cut"]
