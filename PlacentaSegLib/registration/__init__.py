"""Motion between slices, and between views."""
