"""Getting the network ready. torch is imported only when it is needed."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from .runner import Runner


def require_torch() -> None:
    try:
        import torch  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:
        raise InputError(
            f"The network needs PyTorch, which is missing or broken ({error}). Install it with 'pip install torch', "
            "or use scribbles without it ('--guide none', or the guide under Advanced in Slicer)."
        ) from error


def load_network(model: Path | None = None, device: str = "auto") -> "Runner":
    """Import torch and load the model, which stays cached."""
    require_torch()
    from .runner import runner_for

    return runner_for(model, device)
