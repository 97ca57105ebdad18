"""What a file's name says about its part in a case."""

import re
from pathlib import Path

from .formats import SEG_NRRD, ending, stem

_ROLE = re.compile(r"(.*?)(?:^|[._ -])(scribbles?|labels?|mask|reference|seg|segmentation|truth)", re.IGNORECASE)


def role_of(file: Path) -> tuple[str, str]:
    """Whose file it is and what it is, by its name: `a_scribbles.nrrd` gives `a` and `scribbles`."""
    if match := _ROLE.fullmatch(stem(file)):
        return match[1], "scribbles" if match[2].lower().startswith("scribble") else "labels"
    return stem(file), "labels" if ending(file) == SEG_NRRD else "image"
