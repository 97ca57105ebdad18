"""Placenta and uterine cavity segmentation in fetal MRI. Research software, not a medical device."""

__version__ = "0.2.0"
