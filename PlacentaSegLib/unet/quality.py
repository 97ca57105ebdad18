"""Whether the network's result can be trusted and how far, by the limits in its model file."""

from dataclasses import dataclass

from ..segmentation import Estimate
from .config import Calibration, Plausibility

NO_PLACENTA_IN_VIEW = "the stack shows a pregnancy, but no placenta is in view"
_SURE_OF_CAVITY = 0.88
_WIDEST = 3.0  # in log units; with no placenta found, the doubt has no limit


@dataclass(frozen=True)
class Evidence:
    placenta_ml: float = 0
    cavity_ml: float = 0
    confidence: float = 0
    """The mean probability of placenta, inside the placenta."""
    cavity_confidence: float = 0
    stability: float = 0
    """The mean Dice between the placentas of the passes."""
    doubt: float = 0
    """The volume that the network expects to have wrong, as a share of the placenta's."""
    three_planes: bool = False


def estimate_from(evidence: Evidence, calibration: Calibration) -> Estimate:
    factor = calibration.in_three_planes if evidence.three_planes else calibration.in_one_plane
    return Estimate.within(min(max(factor * evidence.doubt**calibration.power, calibration.least), _WIDEST))


def reason_to_refuse(evidence: Evidence, limits: Plausibility) -> str | None:
    placenta, cavity = evidence.placenta_ml, evidence.cavity_ml
    if placenta > limits.placenta_ml[1] or cavity > limits.cavity_ml[1]:
        return "what was found is too large to be a pregnancy, or the voxel size in the header is wrong"
    share = placenta / max(placenta + cavity, 1e-6)
    too_little = placenta < limits.placenta_ml[0] or share < limits.placenta_share[0]
    if too_little and cavity > 3 * limits.cavity_ml[0] and evidence.cavity_confidence > _SURE_OF_CAVITY:
        return NO_PLACENTA_IN_VIEW
    if placenta < limits.placenta_ml[0] or cavity < limits.cavity_ml[0] or not placenta:
        return "no pregnant uterus with a placenta was found"
    if not limits.placenta_share[0] <= share <= limits.placenta_share[1]:
        return "what was found does not have the proportions of a pregnant uterus"
    if evidence.cavity_confidence < limits.min_cavity_confidence:
        return "the network is too unsure that this is a pregnant uterus"
    if evidence.confidence < limits.min_confidence:
        return "the network is too unsure where the placenta is"
    if evidence.stability < limits.min_stability:
        return "the result is unstable: mirroring or turning the scan gives another placenta"
    return None
