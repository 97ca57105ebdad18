"""Whether a result can be trusted, by the limits in its model file."""

from ..errors import RefusalError
from ..segmentation import Notice
from .config import Plausibility
from .prediction import Evidence


def objection(evidence: Evidence, limits: Plausibility) -> str | None:
    """The first reason not to trust a result."""
    placenta, cavity = evidence.placenta_ml, evidence.cavity_ml
    if placenta < limits.placenta_ml[0] or cavity < limits.cavity_ml[0] or not placenta:
        return "no pregnant uterus with a placenta was found"
    if placenta > limits.placenta_ml[1] or cavity > limits.cavity_ml[1]:
        return "what was found is too large to be a pregnancy, or the voxel size in the header is wrong"
    if not limits.placenta_share[0] <= placenta / (placenta + cavity) <= limits.placenta_share[1]:
        return "what was found does not have the proportions of a pregnant uterus"
    if evidence.confidence < limits.min_confidence:
        return "the network is too unsure where the placenta is"
    if evidence.stability < limits.min_stability:
        return "the result is unstable: mirroring or turning the scan gives another placenta"
    return None


def require_plausible(evidence: Evidence, limits: Plausibility) -> None:
    if reason := objection(evidence, limits):
        raise RefusalError(
            f"No trustworthy segmentation: {reason}. If this is a T2 or balanced SSFP scan of a pregnancy, "
            "draw scribbles on one slice instead ('placentaseg scribble', or Scribbles in Slicer)."
        )


def doubts(evidence: Evidence, limits: Plausibility) -> tuple[Notice, ...]:
    if evidence.confidence < limits.sure_confidence:
        message = (
            "The network is unsure of this placenta, and its volume may be well off. "
            "Check every slice, and correct it with scribbles, before you use the volume."
        )
        return (Notice("uncertain", message),)
    return ()
