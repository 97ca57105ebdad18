"""The weights of the energy that a cut minimises (Wang et al. 2016).

E = Σ −log p(cᵢ) + λ₁ Σ_N1 Bᵢⱼ δᵢⱼ + λ₂ Σ_N2 B′ᵢⱼ δᵢⱼ + λ₃ Σ_N3 B″ᵢⱼ δᵢⱼ,   δᵢⱼ = [cᵢ ≠ cⱼ]

Bᵢⱼ  = exp(−(Iᵢ − Iⱼ)² / 2σ₁²) / dist(i, j)   N1: the four neighbours in a slice
B′ᵢⱼ = exp(−(Pᵢ − Pⱼ)² / 2σ₂²) / dist(i, j)   N2: the two neighbours across slices
B″ᵢⱼ = exp(−(Pᵢ − Pⱼ)² / 2σ₃²)                N3: links between grids
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Energy:
    lambda1: float
    sigma1: float
    lambda2: float
    sigma2: float
    lambda3: float
    sigma3: float
    on_intensity: bool = False
    """Whether B′ and B″ compare intensities I rather than probabilities P."""


@dataclass(frozen=True)
class CutSettings:
    """For a 3D or 4D cut over segmentations."""

    energy: Energy
    pixel_mm: float
    as_published: bool
    """Otherwise intensities are scaled by the placenta's, and the views' probabilities are pooled first."""
