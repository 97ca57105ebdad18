"""The network's public entry point. It adds quality control, so it lives in the pipeline."""

from ..pipeline.session import segment_auto

__all__ = ["segment_auto"]
