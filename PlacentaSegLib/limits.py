"""What no pregnancy exceeds. Every method and every measure goes by these."""

PLACENTA_ML = (25, 3500)  # wider than the 161 to 2,239 mL of Shahedi 2022, for early pregnancy and for twins
