"""A paragraph for a paper's methods. It names only what the result's record says has run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import __version__
from ..functional.result import SignalResult
from ..measure import Measurements
from ..pipeline.exam import StackResult
from ..segmentation import FETUS, Segmentation

SHAHEDI = (
    "Shahedi M et al. Automatic segmentation of uterine cavity and placenta on MR images using deep learning. 2022. "
    "doi:10.1117/12.2613286"
)
WANG = (
    "Wang G et al. Slic-Seg: a minimally interactive segmentation of the placenta from sparse and motion-corrupted "
    "fetal MRI in multiple views. Medical Image Analysis, 2016"
)

_T2STAR = (
    "T2* was fitted voxel by voxel to the magnitude images, as a mono-exponential decay above the noise floor, and "
    "averaged over the voxels that were wholly placenta."
)

Cite = Callable[[str], str]


def methods(
    segmentation: Segmentation,
    found: Measurements,
    stacks: Sequence[StackResult] = (),
    signals: Sequence[SignalResult] = (),
) -> tuple[str, list[str]]:
    """The paragraph, and the sources that it cites by number."""
    sources: list[str] = []

    def cite(source: str) -> str:
        if source not in sources:
            sources.append(source)
        return f"[{sources.index(source) + 1}]"

    used = [each.segmentation for each in stacks if each.used and each.segmentation]
    sentences = [*dict.fromkeys(text for each in used or [segmentation] for text in _outlining(each, cite))]
    sentences += _joining(segmentation, stacks, cite)
    if stacks and segmentation.provenance.get("edited") and not any(each.provenance.get("edited") for each in used):
        sentences.append("The fused outline was then corrected by hand.")
    return " ".join([*sentences, *_measuring(found, cite), *[_T2STAR] * bool(signals)]), sources


def _outlining(segmentation: Segmentation, cite: Cite) -> Iterator[str]:
    made = segmentation.provenance
    if "method" not in made:
        by = f" (it names {made['algorithm_name']})" if made.get("algorithm_name") else ""
        yield f"The outline was made outside PlacentaSeg{by}."
    else:
        names = [each.name.lower() for each in segmentation.structures]
        what = f"{', '.join(names[:-1])} and {names[-1]} were" if names[1:] else f"{names[0]} was"
        how = " or ".join(
            _method(each, made, cite) for each in str(made.get("started_by") or made["method"]).split(", ")
        )
        yield f"The {what} segmented in PlacentaSeg {made.get('version', __version__)} {how}."
    if segmentation.bounds:
        yield "The segmentation was kept between two bounding slices chosen by the user."
    if made.get("corrections"):
        yield f"The outline was corrected from the user's strokes with Slic-Seg {cite(WANG)}."
    if made.get("edited") and "method" in made:
        yield "The outline was corrected by hand."


def _method(method: str, made: Mapping[str, Any], cite: Cite) -> str:
    def network() -> str:
        model = f", with the model “{made['model']}”" if "model" in made else ""
        return f"a 3D U-Net after Shahedi et al. {cite(SHAHEDI)}{model}"

    if method == "unet":
        return f"automatically, by {network()}"
    if method == "unet_scribbles":
        return f"from the user's scribbles, by {network()}"
    if method != "slicseg":
        return f"by the method recorded as {method}"
    parameters = made.get("parameters", {})
    published = parameters.get("adaptive") is False
    text = f"from the user's scribbles, by {'' if published else 'a modified '}Slic-Seg {cite(WANG)}"
    text += " as published" * published + ", with a 3D graph cut" * (parameters.get("refine") == "3d")
    return f"{text}, guided by {network()}" if made.get("guide") == "unet" and made.get("guide_trust") != 0 else text


def _joining(segmentation: Segmentation, stacks: Sequence[StackResult], cite: Cite) -> Iterator[str]:
    made = segmentation.provenance
    if stacks:
        used = sum(each.used for each in stacks)
        yield f"Of the examination's {len(stacks)} series, {used} {'was' if used == 1 else 'were'} used."
    if made.get("method") in ("coseg", "exam"):
        fused = ", and fused into one outline" * ("scans" in made)
        yield (
            f"The outlines of {made.get('views', 'several')} stacks were registered, refined together by a 4D graph "
            f"cut after Wang et al. {cite(WANG)}{fused}."
        )
        if fused and any(each.label == FETUS for each in segmentation.structures):
            yield "The fetus was taken from one stack that held it whole."
    if segmentation.estimate and segmentation.estimate.best != 1:
        yield "Stacks that could not be registered were combined by a weighted mean of their placental volumes."


def _measuring(found: Measurements, cite: Cite) -> Iterator[str]:
    yield f"Volumes were computed from the voxels of the label map, in PlacentaSeg {__version__}."
    if found.placenta_interval_ml:
        yield "The placental volume is given with the software's 90 % interval."
    if found.truncated:
        yield "A structure that the scan or the bounding slices cut is given as a lower bound."
    if found.os_relation:
        yield "The internal os was marked by the user."
    if sources := dict.fromkeys(reference.source for reference in found.references):
        yield f"Volumes were compared with centiles for the gestational age {''.join(map(cite, sources))}."
