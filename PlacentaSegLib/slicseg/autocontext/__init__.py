"""The default Slic-Seg: bias-field correction, context classifiers after the forest, and a second pass."""
