"""A case's T2* maps in its batch's folder."""

from collections.abc import Mapping

from ..functional.result import SignalResult
from ..io import write_image
from ..io.atomic import make_folder
from ..io.tables import write_csv
from .layout import CaseFiles, file_name

_MAP, _USED, _COURSE = ".t2star.nii.gz", ".voxels_used.nii.gz", ".time_course.csv"


def write_maps(signals: Mapping[str, SignalResult], files: CaseFiles) -> None:
    """Those of an earlier run go, so that nobody takes them for this one's."""
    for ending in (_MAP, _USED, _COURSE):
        for earlier in list(files.maps.glob(f"*{ending}")):
            earlier.unlink()
    for name, result in signals.items():
        start = make_folder(files.maps) / file_name(name)
        write_image(result.map, f"{start}{_MAP}")
        write_image(result.used, f"{start}{_USED}")
        if result.time_course:
            write_csv(result.time_course.rows(result.column("mean")), f"{start}{_COURSE}")
