"""Whole exams: python -m Testing.Benchmarks.exam [simulated] [real] [scaling]"""

import sys

import numpy as np

from PlacentaSegLib import Exam, RefusalError, measure, read_image, segment_exam
from PlacentaSegLib.simulation import simulate
from Testing.Benchmarks.footprint import in_new_process, peak_megabytes
from Testing.Benchmarks.network import attempt
from Testing.Benchmarks.real_cases import DATA, marked
from Testing.Benchmarks.tables import row, table_head
from Testing.pregnancies import PLAIN

SEEDS = range(9000, 9030)
PLANES = ("axial", "sagittal", "coronal")


def simulated_exam(seed):
    """Two ordinary stacks, a localiser, one that is cut short and one with heavy motion; and the true volume."""
    contrast, planes = "ssfp" if seed % 4 == 0 else "t2", np.roll(PLANES, seed)

    def scan(view, **options):
        return simulate(seed, view=view, plane=planes[view % 3], contrast=contrast, deformation_mm=3, **options)

    first, second, cut, moving = scan(0), scan(1), scan(2), scan(3, motion_mm=6)
    end = int(np.median(np.nonzero(cut.labels.array == 1)[2]))
    images = [scan(4, slice_mm=20, thickness_mm=8).image, cut.image.cropped(np.s_[:, :, : max(end, 1)]), moving.image]
    return [first.image, second.image, *images], np.mean(
        [np.sum(each.labels.array == 1) * each.image.voxel_ml for each in (first, second)]
    )


def simulated(seeds=SEEDS):
    errors = []
    for seed in seeds:
        images, true_ml = simulated_exam(seed)
        try:
            found = segment_exam(Exam(images)).measurements
            low, high = found.placenta_interval_ml
            own = found.placenta_ml / true_ml - 1, low <= true_ml <= (high or np.inf)
        except RefusalError:
            own = np.nan, False
        single, alone = attempt(images[0]), (np.nan, False)
        if single and (found := measure(single, shape=False)):
            low, high = found.placenta_interval_ml
            alone = found.placenta_ml / true_ml - 1, low <= true_ml <= (high or np.inf)
        errors.append((own, alone))
    table_head(
        f"{len(errors)} simulated exams", "Refused", "Within 7 %", "Mean error", "Worst", "Bias", "Interval holds"
    )
    for name, (error, covered) in zip(
        ("The exam", "Its first whole stack alone"), np.transpose(errors, (1, 2, 0)), strict=True
    ):
        sizes = (f"{100 * each:.1f} %" for each in (np.nanmean(abs(error)), np.nanmax(abs(error)), np.nanmean(error)))
        row(name, np.isnan(error).sum(), np.sum(abs(error) < 0.07), *sizes, int(covered.sum()))


def real():
    exams = {"haste †": Exam([read_image(path) for path in sorted(DATA.glob("haste-*/image.nii.gz"))])}
    exams |= {path.name + marked(path.name[1:])[2:]: path for path in sorted((DATA / "epi" / "exams").iterdir())}
    table_head("Exam", "Stacks used", "Placenta", "90 % interval", "Warnings")
    for name, exam in exams.items():
        try:
            result = segment_exam(exam)
        except RefusalError as error:
            row(name, 0, "refused", "", str(error).splitlines()[-1].split(": ", 1)[1])
            continue
        lines, codes = result.measurements.lines(), (notice.code for notice in result.measurements.warnings)
        row(
            name,
            f"{sum(each.used for each in result.stacks)} of {len(result.stacks)}",
            lines[0].value,
            lines[1].value,
            ", ".join(codes),
        )


def timed(images):
    return f"{segment_exam(Exam(images)).seconds:.1f}", f"{peak_megabytes():.0f}"


def scaling():
    options = {"weeks": 27, "contrast": "t2", "pixel_mm": 1.5, "slice_mm": 5, "margin_mm": 50, "deformation_mm": 3}
    images = [simulate(9100, view=view, plane=PLANES[view % 3], **options, **PLAIN).image for view in range(20)]
    table_head("Stacks in an exam", "Seconds", "Peak MB")
    for count in (2, 20):
        row(count, *in_new_process(timed, images[:count]))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (simulated, real, scaling)}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
