"""Where things are in a batch's output folder."""

import hashlib
import re

TABLE, INDEX = "cohort.csv", "index.html"
SEGMENTATIONS, REPORTS, THUMBNAILS, STATE_FOLDER = "segmentations", "reports", "thumbnails", ".batch"
FOLDERS = (STATE_FOLDER, SEGMENTATIONS, REPORTS, THUMBNAILS)

_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w-]{0,79}", re.ASCII | re.IGNORECASE)


def file_name(case_name: str) -> str:
    """A name that is safe on every file system, and different for different cases."""
    if _PLAIN_NAME.fullmatch(case_name):
        return case_name
    digest = hashlib.sha256(case_name.encode("utf-8", "surrogateescape")).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', case_name).strip('-')[:60] or 'case'}-{digest}"
