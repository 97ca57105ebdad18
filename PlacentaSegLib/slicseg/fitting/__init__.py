"""Fits the context classifiers on simulated pregnancies. Nothing here runs during a segmentation."""
