"""How a segmentation was made, in DICOM's terms. Needs no DICOM library."""

from typing import NamedTuple

from ...segmentation import Segmentation

NAME = "PlacentaSeg"


class Algorithm(NamedTuple):
    type: str
    """`AUTOMATIC`, `SEMIAUTOMATIC` or `MANUAL`."""
    name: str | None = None
    """None for a manual outline."""


def algorithm_of(segmentation: Segmentation) -> Algorithm:
    """An outline that does not say what made it is manual. Another program's keeps that program's name."""
    made = segmentation.provenance
    if "method" in made:
        return Algorithm("AUTOMATIC" if segmentation.automatic else "SEMIAUTOMATIC", NAME)
    if made.get("algorithm_type") in ("AUTOMATIC", "SEMIAUTOMATIC"):
        kind = "SEMIAUTOMATIC" if segmentation.corrected else made["algorithm_type"]
        return Algorithm(kind, made.get("algorithm_name") or "Unknown")
    return Algorithm("SEMIAUTOMATIC", NAME) if made.get("corrections") else Algorithm("MANUAL")
