"""Training on simulated pregnancies or on labelled scans."""
