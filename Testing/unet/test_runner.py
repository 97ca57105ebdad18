"""There is no GPU to test on, so these make PyTorch fail as it does on one."""

import pytest
import torch

from PlacentaSegLib import InputError, Options, segment, write_image
from PlacentaSegLib.unet import devices, runner
from PlacentaSegLib.unet.torch_engine import TorchEngine
from Testing.commands import run_process
from Testing.pregnancies import small_scan

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def failing_gpu(monkeypatch):
    def fail_with(message):
        def fail(*_):
            raise RuntimeError(message)

        monkeypatch.setattr(runner.shutil, "which", lambda name: name)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(devices, "_has_kernels", lambda: True)
        monkeypatch.setattr(TorchEngine, "__init__", fail)

    runner._cached_runner.cache_clear()
    yield fail_with
    runner._cached_runner.cache_clear()


@pytest.mark.parametrize(
    ("device", "message", "code"), [("auto", NO_KERNEL, "gpu_unusable"), ("cuda", "CUDA out of memory", "gpu_memory")]
)
def test_the_cpu_takes_over_from_a_gpu_that_fails_and_says_so(failing_gpu, device, message, code):
    failing_gpu(message)
    result = segment(small_scan().image, options=Options(device=device))
    assert result.provenance["device"] == "cpu" and [notice.code for notice in result.warnings] == [code]


def test_a_gpu_that_was_asked_for_and_has_no_kernels_is_named(failing_gpu):
    failing_gpu(NO_KERNEL)
    with pytest.raises(InputError, match="no kernel image"):
        segment(small_scan().image, options=Options(device="cuda"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="This computer has CUDA")
def test_training_passes_over_a_gpu_on_which_nothing_runs(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.choose_device("auto").type != "cuda"


def test_a_lack_of_ram_in_torch_is_a_memory_error():
    with pytest.raises(MemoryError), devices.memory_errors():
        torch.empty(2**58, dtype=torch.uint8)


def test_the_cpu_needs_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('not installed')")
    write_image(small_scan().image, tmp_path / "scan.nii")
    assert run_process("auto", "scan.nii", "-o", "out.nii", cwd=tmp_path).returncode == 0
    done = run_process("auto", "scan.nii", "-o", "out.nii", "--device", "cuda", cwd=tmp_path)
    assert done.returncode == 2 and "needs PyTorch" in done.stderr
