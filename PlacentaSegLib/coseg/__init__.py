"""Co-segmentation: stacks of one pregnancy refine each other (Wang et al. 2016, Medical Image Analysis 34)."""

from .pipeline import CoSegmentation, View, cosegment

__all__ = ["CoSegmentation", "View", "cosegment"]
