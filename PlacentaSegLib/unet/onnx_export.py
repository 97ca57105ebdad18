"""The network as an ONNX graph, traced from its one definition in PyTorch."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional

from ..volume import Floats
from .config import Architecture
from .network import Convolution, UNet


class _Stacked(nn.Module):
    """A 3D convolution as a 2D one over neighbouring slices, which ONNX Runtime runs several times faster."""

    def __init__(self, convolution: nn.Conv3d) -> None:
        super().__init__()
        self._depth = convolution.kernel_size[0]
        self.weight = nn.Parameter(convolution.weight.transpose(1, 2).flatten(1, 2))
        self.bias = convolution.bias

    def forward(self, features: Tensor, slices: int) -> Tensor:
        reach = self._depth // 2
        padded = functional.pad(features, (0, 0, 0, 0, 0, 0, reach, reach))
        shifted = [padded[first : first - 2 * reach or None] for first in range(self._depth)]
        return functional.relu(functional.conv2d(torch.cat(shifted, dim=1), self.weight, self.bias, padding=1))


class _OneBlock(nn.Module):
    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.network = network.for_inference()
        for level in (*self.network.down, *self.network.up):
            assert isinstance(level, nn.ModuleList)
            for index, step in enumerate(level):
                if isinstance(step, Convolution) and isinstance(step.convolve, nn.Conv3d):
                    level[index] = _Stacked(step.convolve)

    def forward(self, block: Tensor) -> Tensor:
        logits = self.network(block[None])[0]
        odds = (logits - logits.amax(dim=0, keepdim=True)).exp()  # its softmax is slow on any axis but the last
        return odds / odds.sum(dim=0, keepdim=True)


def onnx_graph(network: UNet, architecture: Architecture, calibration: Sequence[Floats]) -> bytes:
    """With `calibration` blocks, which show the range of each layer's values, the graph is quantised."""
    side, buffer = 2 * architecture.size_multiple, io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _OneBlock(network).eval(),
            (torch.zeros(len(architecture.channels), 3, side, side),),
            buffer,  # type: ignore[arg-type]
            input_names=["block"],
            output_names=["probabilities"],
            dynamic_axes={name: {1: "slice", 2: "row", 3: "column"} for name in ("block", "probabilities")},
            opset_version=17,
            dynamo=False,
        )
    return _quantised(buffer.getvalue(), calibration) if calibration else buffer.getvalue()


class _Blocks(quantization.CalibrationDataReader):
    def __init__(self, blocks: Sequence[Floats]) -> None:
        self._inputs = ({"block": block} for block in blocks)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._inputs, None)


def _quantised(graph: bytes, calibration: Sequence[Floats]) -> bytes:
    """Convolutions in 8 bits are twice as fast. Attention and the last layer stay as they are."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plain.onnx").write_bytes(graph)
        logging.disable(logging.WARNING)  # it advises on every call, through the root logger
        try:
            quantization.quantize_static(
                Path(folder, "plain.onnx"),
                Path(folder, "quantised.onnx"),
                _Blocks(calibration),
                op_types_to_quantize=["Conv", "Relu", "Concat", "Slice", "Pad", "MaxPool"],
                per_channel=True,
                reduce_range=True,  # full-range weights overflow on processors without VNNI
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return Path(folder, "quantised.onnx").read_bytes()
