"""Pictures and pages for people: the overlay montage and the report."""

from typing import TYPE_CHECKING

from ..exports import lazily

if TYPE_CHECKING:
    from .overlay import montage, write_picture
    from .page import write_exam_report, write_report

__all__ = ["montage", "write_exam_report", "write_picture", "write_report"]
__getattr__ = lazily(
    dict.fromkeys(("montage", "write_picture"), "report.overlay")
    | dict.fromkeys(("write_exam_report", "write_report"), "report.page")
)
