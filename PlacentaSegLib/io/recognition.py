"""Which of a file's segments are which structure."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..structures import CAVITY_SEGMENT, FETUS_SEGMENT, PLACENTA_SEGMENT, ROLE_TAG, STRUCTURES, Structure
from ..volume import Array
from .segments import Segment

SegmentNames = Mapping[str, str | int | Sequence[str | int]]
"""The user's own segment names or label values for each structure ID, such as `{"placenta": 2, "cavity": [1, 3]}`."""
Found = dict[Structure, list[Segment]]

# Words that say which piece or which scan a segment is of, and not what it is.
_QUALIFIERS = re.compile(
    r"[a-d]|t|tw|w|v|mri?|haste|ssfse|tse|bssfp|trufi|epi|ax(ial)?|sag(ittal)?|cor(onal)?|seg(ment(ation)?)?|mask|label"
    r"|roi|gt|manual|final|whole|total|volume|lobes?|part|main|accessory|succenturiate|first|second|twin|left|right"
    r"|upper|lower|anterior|posterior|fundal|pra?evia"
)
_DEFAULT_NAME = re.compile(r"(segment(ation)?|label(map)?|seg|mask|class|region|roi|[ _\d-])*", re.IGNORECASE)
_FETAL = {"fetal", "foetal", "fetus", "foetus", "baby"}
_FETAL_PARTS = {"body", "head", "brain", "trunk", "limbs", "lung", "lungs", "liver", "heart", "kidneys", "bladder"}
_CAVITY_CONTENTS = {"cord", "umbilical", "amniotic", "amnion"}


def structure_named(name: str, structures: Sequence[Structure]) -> Structure | None:
    """`Placenta_T2` and `placenta 2` name the placenta; `Placental bed` and `Not placenta` name nothing."""
    words = " ".join(word for word in _words(name) if not _QUALIFIERS.fullmatch(word))
    return next((each for each in structures if words in (each.name.lower(), *each.synonyms)), None)


def whole_named(name: str) -> Structure | None:
    """The structure that something of this name is a part of."""
    words = set(_words(name))
    if words & _CAVITY_CONTENTS:
        return CAVITY_SEGMENT
    fetal = words & _FETAL and (words & _FETAL_PARTS or structure_named(name, [FETUS_SEGMENT]))
    return FETUS_SEGMENT if fetal else None


def has_default_names(segments: Sequence[Segment]) -> bool:
    """Whether nothing but their values tells them apart: they have no names, or ones such as Segment_1."""
    return all(ROLE_TAG not in each.tags and _DEFAULT_NAME.fullmatch(each.name) for each in segments)


def recognise(
    structures: Sequence[Structure], segments: Sequence[Segment], layers: Array, path: Path, names: SegmentNames,
    settled: Collection[str] = (),
) -> Found:  # fmt: skip
    """Go by the user's `names`, then by tag or ID, terminology and name, and by value only where there are no names.

    `settled` are the names of segments that are known to be none of the structures.
    """
    found = _chosen(segments, names, path)
    free = [each for each in segments if not any(each in own for own in found.values()) and each.title not in settled]
    told = {segment: structure_of(segment, structures) for segment in free}
    for structure in structures:
        if structure not in found and (own := [segment for segment in free if told[segment] == structure]):
            found[structure] = _one_outline(structure, own, layers, segments, path)
    if not any(told.values()) and has_default_names(free) and layers.shape[3] == 1:
        # Whoever names the placenta's value does not follow our numbering.
        for structure in structures:
            numbered = structure.part_of is None and (structure != CAVITY_SEGMENT or "placenta" not in names)
            if numbered and (own := [segment for segment in free if segment.value == structure.label]):
                found.setdefault(structure, own)
    elif structures[0] not in found and (structures[0] == PLACENTA_SEGMENT or not found):
        raise unclear(f"Cannot tell which of the segments in {path} is the placenta.", segments, structures)
    if "placenta" not in names:
        for segment in free:
            if not told[segment] and _may_be_placenta(segment) and segment.mask_in(layers).any():
                problem = f"Cannot tell whether '{segment.name}' in {path} is part of the placenta."
                raise unclear(problem, segments, structures)
    return found


def unclear(problem: str, segments: Sequence[Segment], structures: Sequence[Structure] = ()) -> InputError:
    held = ", ".join(repr(each.name) if each.name else str(each.value) for each in segments[:20]) or "nothing"
    wanted = " and ".join(repr(each.name) for each in structures[:2] or (PLACENTA_SEGMENT, CAVITY_SEGMENT))
    options = "" if structures and structures[0] != PLACENTA_SEGMENT else ", or choose with --placenta and --cavity"
    return InputError(f"{problem} It holds {held}. Name them {wanted}{options}.")


def _chosen(segments: Sequence[Segment], names: SegmentNames, path: Path) -> Found:
    found: Found = {}
    for key, given in names.items():
        if key not in STRUCTURES:
            raise InputError(f"There is no structure '{key}'. Choose from {', '.join(STRUCTURES)}.")
        wanted = [given] if isinstance(given, str | int) else given
        own = list(dict.fromkeys(each for one in wanted for each in _called(str(one), segments, path)))
        if taken := [each for each in own if any(each in others for others in found.values())]:
            raise InputError(f"'{taken[0].title}' in {path} is given for two structures. Give it for one.")
        found[STRUCTURES[key]] = own
    return found


def _called(text: str, segments: Sequence[Segment], path: Path) -> list[Segment]:
    text = text.strip()
    by_value = [each for each in segments if text == str(each.value)]
    found = (
        [each for each in segments if text == each.title.strip()]
        or [each for each in segments if text.casefold() == each.title.strip().casefold()]
        or (by_value if len(by_value) == 1 else [])  # each layer counts from 1
    )
    if not found and "," in text:
        return [each for part in text.split(",") for each in _called(part, segments, path)]
    if not found:
        raise unclear(f"'{text}' is not the name or the value of one segment in {path}.", segments)
    return found


def structure_of(segment: Segment, structures: Sequence[Structure]) -> Structure | None:
    role = segment.tags.get(ROLE_TAG, segment.id)
    tagged = next((each for each in structures if each.id == role), None)
    if tagged or ROLE_TAG in segment.tags:
        return tagged
    kinds = [code[:2] for code in segment.codes[1:]]
    coded = next((each for each in structures if each.code and each.code[:2] in kinds), None)
    return coded or structure_named(segment.name, structures)


def _one_outline(
    structure: Structure, own: list[Segment], layers: Array, segments: Sequence[Segment], path: Path
) -> list[Segment]:
    """Lobes add up. Two outlines of one thing do not, and nor do twins."""
    if structure == CAVITY_SEGMENT:  # beside a cavity, a uterus includes the wall
        own = [each for each in own if ROLE_TAG in each.tags or "cavity" in _words(each.name)] or own
    if len(own) == 1:
        return own
    masks = [each.mask_in(layers) for each in own]
    sizes = [size for mask in masks if (size := np.count_nonzero(mask))]
    if sizes and sum(sizes) - np.count_nonzero(np.any(masks, axis=0)) > min(sizes) / 2:
        raise unclear(f"{path} has several outlines of the {structure.name.lower()}, one over another.", segments)
    return [] if structure == FETUS_SEGMENT and len(sizes) > 1 else own


def _may_be_placenta(segment: Segment) -> bool:
    words = set(_words(segment.name))
    lobe = bool(words & {"lobe", "lobes"}) and all(map(_QUALIFIERS.fullmatch, words))
    return ROLE_TAG not in segment.tags and (lobe or "placenta" in words) and not words & {"scribble", "scribbles"}


def _words(name: str) -> list[str]:
    """Split at anything but letters, and where a capital follows a small letter."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())
