"""Where things are in a batch's output folder."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from ..io.folders import RESULTS_MARK
from ..io.formats import SEG_NRRD

TABLE, STACKS_TABLE, INDEX = "cohort.csv", "stacks.csv", "index.html"
SEGMENTATIONS, STACKS, REPORTS, THUMBNAILS = "segmentations", "stacks", "reports", "thumbnails"
MAPS = "t2star"
DECISIONS, REPLACED, LOGS, STATE_FOLDER = "decisions", "replaced", "logs", RESULTS_MARK

_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w-]{0,79}", re.ASCII | re.IGNORECASE)


def file_name(case_name: str) -> str:
    """A name that is safe on every file system, different for different cases, and without a dot."""
    if _PLAIN_NAME.fullmatch(case_name):
        return case_name
    digest = hashlib.sha256(case_name.encode("utf-8", "surrogateescape")).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', case_name).strip('-')[:60] or 'case'}-{digest}"


@dataclass(frozen=True)
class CaseFiles:
    folder: Path
    name: str

    def outline(self, given: Path | None = None) -> Path:
        """A `given` segmentation is an input and is never written to, even if it is this batch's own result."""
        usual = self._in(SEGMENTATIONS, SEG_NRRD)
        return (
            self._in(SEGMENTATIONS, f".corrected{SEG_NRRD}") if given and given.resolve() == usual.resolve() else usual
        )

    def stack(self, name: str) -> Path:
        return self.stacks / f"{file_name(name)}{SEG_NRRD}"

    @property
    def stacks(self) -> Path:
        return self._in(STACKS, "")

    @property
    def maps(self) -> Path:
        return self._in(MAPS, "")

    @property
    def report(self) -> Path:
        return self._in(REPORTS, ".html")

    @property
    def thumbnail(self) -> Path:
        return self._in(THUMBNAILS, ".jpg")

    @property
    def decision(self) -> Path:
        return self._in(DECISIONS, ".json")

    @property
    def log(self) -> Path:
        return self._in(LOGS, ".log")

    @property
    def state(self) -> Path:
        return self._in(STATE_FOLDER, ".json")

    def _in(self, subfolder: str, ending: str) -> Path:
        return self.folder / subfolder / f"{file_name(self.name)}{ending}"
