"""Which processor runs the network, and at what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import InputError


def choose_device(name: str) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available() and (name == "cuda" or _has_kernels()),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [device for device, present in available.items() if present]
    if name != "auto" and name not in usable:
        raise InputError(f"The device '{name}' is not available here. Choose auto or {' or '.join(usable)}.")
    return torch.device(usable[0] if name == "auto" else name)


def fast_precision(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it. Elsewhere it is emulated, and far slower than single."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


@contextmanager
def memory_errors() -> Iterator[None]:
    """PyTorch reports a lack of RAM as a plain RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if "DefaultCPUAllocator" in str(error) or "bad_alloc" in str(error):
            raise MemoryError from error
        raise


def _has_kernels() -> bool:
    """A build of PyTorch also lists GPUs that are too old or too new for it."""
    try:
        return bool(torch.ones(1, device="cuda").add(1).item())
    except (RuntimeError, AssertionError):
        return False
