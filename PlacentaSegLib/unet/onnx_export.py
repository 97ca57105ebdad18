"""The network as an ONNX graph, traced from its one definition in PyTorch."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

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


def onnx_graph(network: UNet, architecture: Architecture) -> bytes:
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
    model = onnx.load_from_string(buffer.getvalue())
    _halve_weights(model.graph)
    return model.SerializeToString()


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store the kernels in half precision, as the file's other copy is. They are widened again on loading."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
