"""Co-segmentation: stacks of one pregnancy refine each other (Wang et al. 2016, Medical Image Analysis 34).

The public entry point segments the stacks first, so it lives in the pipeline. Nothing in this package uses it.
"""

from typing import TYPE_CHECKING

from ..exports import lazily

if TYPE_CHECKING:
    from ..pipeline.cosegmentation import CoSegmentation, View, cosegment

__all__ = ["CoSegmentation", "View", "cosegment"]
__getattr__ = lazily(dict.fromkeys(__all__, "pipeline.cosegmentation"))
