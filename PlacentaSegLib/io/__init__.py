"""Images and segmentations in files. Each format's library is loaded only when such a file is met."""

from .atomic import atomic_path, check_writable
from .reading import read_image, read_labels, read_scribbles, read_segmentation
from .writing import check_image_output, check_segmentation_output, write_image, write_scribbles, write_segmentation

__all__ = [
    "atomic_path",
    "check_image_output",
    "check_segmentation_output",
    "check_writable",
    "read_image",
    "read_labels",
    "read_scribbles",
    "read_segmentation",
    "write_image",
    "write_scribbles",
    "write_segmentation",
]
