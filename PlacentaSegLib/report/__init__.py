"""Pictures and pages for people: the overlay montage and the one-page report."""

from .overlay import montage, write_picture
from .page import write_report

__all__ = ["montage", "write_picture", "write_report"]
