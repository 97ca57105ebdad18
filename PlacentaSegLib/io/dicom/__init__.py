"""DICOM series in and DICOM SEG out. No message made here quotes a header's patient fields."""
