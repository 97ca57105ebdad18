"""Placenta and uterine cavity segmentation in fetal MRI. Research software, not a medical device."""

from typing import TYPE_CHECKING

from .exports import lazily

__version__ = "0.3.0"

if TYPE_CHECKING:
    from . import measure
    from .errors import CancelledError, InputError, RefusalError
    from .exam import Exam, Stack
    from .image_series import ImageSeries
    from .io import read_image, read_scribbles, read_segmentation, write_image, write_segmentation
    from .io.exams import read_exam
    from .io.series4d import read_image_series
    from .pipeline.exam import segment_exam
    from .pipeline.options import Options
    from .pipeline.session import segment
    from .pipeline.signal import measure_signal
    from .segmentation import Segmentation
    from .volume import Volume

_MODULES = {
    "errors": ("CancelledError", "InputError", "RefusalError"),
    "exam": ("Exam", "Stack"),
    "io.exams": ("read_exam",),
    "pipeline.exam": ("segment_exam",),
    "io": ("read_image", "read_scribbles", "read_segmentation", "write_image", "write_segmentation"),
    "pipeline.options": ("Options",),
    "pipeline.session": ("segment",),
    "pipeline.signal": ("measure_signal",),
    "image_series": ("ImageSeries",),
    "io.series4d": ("read_image_series",),
    "segmentation": ("Segmentation",),
    "volume": ("Volume",),
    "measure": ("measure",),
}
__all__ = [name for names in _MODULES.values() for name in names]
__getattr__ = lazily({name: module for module, names in _MODULES.items() for name in names})
