"""The segments that PlacentaSeg writes and looks for: their IDs, names, colours and terminology."""

from dataclasses import dataclass
from typing import NamedTuple

ROLE_TAG = "PlacentaSeg.Role"
"""The segment tag whose value is a structure's ID. It outlives renaming, reordering and copying."""
RECORD_TAG = "PlacentaSeg.Record"
"""The placenta segment's tag that holds `io.record.to_record`'s text, so that Slicer saves it with the segment."""
TERMINOLOGY_TAG = "TerminologyEntry"
TERMINOLOGY_CONTEXT = "PlacentaSeg"


class Code(NamedTuple):
    scheme: str
    value: str
    meaning: str


ANATOMICAL_STRUCTURE = Code("SCT", "123037004", "Anatomical Structure")


@dataclass(frozen=True)
class Structure:
    id: str
    name: str
    label: int
    colour: tuple[float, float, float]
    """Red, green and blue from 0 to 1."""
    code: Code | None = None
    synonyms: tuple[str, ...] = ()
    """Other names that people give such a segment, in lower case."""
    part_of: str | None = None
    """The ID of the structure whose volume includes this one's."""

    @property
    def terminology_entry(self) -> str | None:
        """The value of Slicer's terminology tag."""
        if self.code is None:
            return None
        category, kind = "^".join(ANATOMICAL_STRUCTURE), "^".join(self.code)
        return f"{TERMINOLOGY_CONTEXT}~{category}~{kind}~^^~Anatomic codes - DICOM master list~^^~^^"


# Orange and blue stay apart for colour-blind readers.
PLACENTA_SEGMENT = Structure("placenta", "Placenta", 1, (0.90, 0.45, 0.10), Code("SCT", "78067005", "Placenta"))
CAVITY_SEGMENT = Structure(
    "cavity",
    "Uterine cavity",
    2,
    (0.34, 0.71, 0.91),
    Code("99PLACENTASEG", "CAVITY", "Uterine cavity without placenta"),
    synonyms=("cavity", "uterus cavity", "uterine cavity without placenta", "intrauterine cavity", "uterus"),
)
FETUS_SEGMENT = Structure(
    "fetus", "Fetus", 3, (0.0, 0.62, 0.45), Code("SCT", "55460000", "Fetal structure"), ("foetus", "baby"), "cavity"
)
FLUID_SEGMENT = Structure(
    "fluid", "Amniotic fluid", 4, (0.80, 0.47, 0.65), Code("SCT", "77012006", "Amniotic fluid"), ("fluid",), "cavity"
)
UNLABELLED_SEGMENT = Structure(
    "unlabelled",
    "Not labelled",
    255,
    (0.5, 0.5, 0.5),
    Code("99PLACENTASEG", "UNLABELLED", "Not labelled"),
    ("unlabelled", "unlabeled", "not labeled", "ignore"),
)
PLACENTA_SCRIBBLE_SEGMENT = Structure(
    "placenta-scribble", "Placenta scribble", 1, (0.94, 0.89, 0.26), synonyms=("placenta", "foreground")
)
BACKGROUND_SCRIBBLE_SEGMENT = Structure(
    "background-scribble", "Background scribble", 2, (0.0, 0.45, 0.70), synonyms=("background",)
)

RESULT_SEGMENTS = (PLACENTA_SEGMENT, CAVITY_SEGMENT)
"""What a result holds by default."""
ALL_SEGMENTS = (*RESULT_SEGMENTS, FETUS_SEGMENT, FLUID_SEGMENT)
STRUCTURES = {structure.id: structure for structure in ALL_SEGMENTS}
SCRIBBLE_SEGMENTS = (PLACENTA_SCRIBBLE_SEGMENT, BACKGROUND_SCRIBBLE_SEGMENT)
