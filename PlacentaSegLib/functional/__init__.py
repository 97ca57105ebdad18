"""Signal inside a given outline: statistics, T2* fits and time courses. It knows no method of segmentation."""
