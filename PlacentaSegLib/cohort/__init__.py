"""Many cases at once: finding them, segmenting and measuring them, and comparing them with references."""
