"""The 3D U-Net. It pools within slices only, since they are few and thick."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .config import Architecture

_ATTENTION_HEADS = 4


class Convolution(nn.Module):
    """Features are (block × slice, channel, row, column), so only kernels that span slices need 3D operators."""

    def __init__(self, inputs: int, outputs: int, depth: int, batch_norm: bool) -> None:
        super().__init__()
        self.convolve: nn.Conv2d | nn.Conv3d = (
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=not batch_norm)
            if depth == 1
            else nn.Conv3d(inputs, outputs, (depth, 3, 3), padding=(depth // 2, 1, 1), bias=not batch_norm)
        )
        self.normalise: nn.Module = nn.BatchNorm2d(outputs, momentum=0.02) if batch_norm else nn.Identity()

    def forward(self, features: Tensor, slices: int) -> Tensor:
        weight: Tensor = self.convolve.weight
        bias, norm, padding = self.convolve.bias, self.normalise, self.convolve.padding
        if frozen := isinstance(norm, nn.BatchNorm2d) and not norm.training:
            weight, bias = _folded(weight, norm)
        if weight.ndim == 5:
            blocks = functional.conv3d(features.unflatten(0, (-1, slices)).transpose(1, 2), weight, bias, 1, padding)
            features = blocks.transpose(1, 2).flatten(0, 1).contiguous(memory_format=torch.channels_last)
        else:
            features = functional.conv2d(features, weight, bias, 1, padding)
        return functional.relu(features if frozen else norm(features), inplace=True)


def _folded(kernel: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    """The kernel and bias that include a normalisation with fixed statistics. torch's own fusion stops gradients."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return (kernel.movedim(0, -1) * scale).movedim(-1, 0), norm.bias - norm.running_mean * scale


class ContextBlock(nn.Module):
    """A residual step that looks `dilation` slices each way. It starts as the identity."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.within = nn.Conv2d(width, width, 3, padding=1)
        self.across = nn.Conv2d(width, width, (3, 1), padding=(dilation, 0), dilation=(dilation, 1), bias=False)
        nn.init.zeros_(self.across.weight)

    def forward(self, features: Tensor, slices: int) -> Tensor:
        _, width, rows, columns = features.shape
        change = functional.relu(self.within(features), inplace=True).permute(0, 2, 3, 1)
        change = self.across(change.reshape(-1, slices, rows * columns, width).permute(0, 3, 1, 2))
        return features + change.permute(0, 2, 3, 1).reshape(-1, rows, columns, width).permute(0, 3, 1, 2)


class Attention(nn.Module):
    """A transformer layer over every place in a block, so that one end of the uterus can inform the other."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width, bias=False)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width, bias=False)
        nn.init.zeros_(self.merge.weight)
        nn.init.zeros_(self.narrow.weight)

    def forward(self, features: Tensor, slices: int) -> Tensor:
        _, width, rows, columns = features.shape
        places = slices * rows * columns
        tokens = features.permute(0, 2, 3, 1).reshape(-1, places, width)
        heads = self.project(self.norms[0](tokens)).reshape(-1, places, 3, _ATTENTION_HEADS, width // _ATTENTION_HEADS)
        attended = functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        tokens = tokens + self.merge(attended.transpose(1, 2).reshape(-1, places, width))
        tokens = tokens + self.narrow(functional.relu(self.widen(self.norms[1](tokens))))
        return tokens.reshape(-1, rows, columns, width).permute(0, 3, 1, 2)


class Level(nn.ModuleList):
    def __init__(
        self, inputs: int, width: int, depths: tuple[int, ...], batch_norm: bool, dilations: tuple[int, ...]
    ) -> None:
        super().__init__(
            Convolution(width if index else inputs, width, depth, batch_norm) for index, depth in enumerate(depths)
        )
        self.extend(ContextBlock(width, dilation) for dilation in dilations)

    def forward(self, features: Tensor, slices: int) -> Tensor:
        for step in self:
            features = step(features, slices)
        return features


class UNet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, depths, norm = architecture.widths, architecture.kernel_depths, architecture.batch_norm
        self.fold = architecture.fold
        inputs = (len(architecture.channels) * self.fold**2, *widths[:-1])
        dilations = architecture.context_dilations or ((),) * len(widths)
        levels = [Level(inputs[i], widths[i], depths[i], norm, dilations[i]) for i in range(len(widths))]
        levels[-1].extend(Attention(widths[-1]) for _ in range(architecture.attention_layers))
        self.down = nn.ModuleList(levels)
        upward = range(len(widths) - 2, -1, -1)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(widths[i + 1], widths[i], 2, stride=2) for i in upward)
        self.up = nn.ModuleList(Level(2 * widths[i], widths[i], depths[i], norm, dilations[i][:1]) for i in upward)
        self.dropout = nn.Dropout(architecture.dropout)
        # A 1×1×1 convolution. As a linear layer it keeps gradients channels-last, which makes training faster.
        self.head = nn.Linear(widths[0], (1 + len(architecture.structures)) * self.fold**2)

    def forward(self, blocks: Tensor) -> Tensor:
        """(block, channel, slice, row, column) to logits (block, class, slice, row, column)."""
        return self.classify(self.features(blocks), blocks.shape[2])

    def features(self, blocks: Tensor) -> Tensor:
        """What the head sees: (block × slice, row, column, channel), on the folded grid."""
        slices = blocks.shape[2]
        features = functional.pixel_unshuffle(blocks.transpose(1, 2).flatten(0, 1) * 2 - 1, self.fold)
        features, skips = features.contiguous(memory_format=torch.channels_last), list[Tensor]()
        for level in self.down:
            features = level(functional.max_pool2d(features, 2) if skips else features, slices)
            skips.append(features)
        features = self.dropout(skips.pop())
        for enlarge, level in zip(self.enlarge, self.up, strict=True):
            features = level(torch.cat([enlarge(features), skips.pop()], dim=1), slices)
        return features.permute(0, 2, 3, 1)

    def classify(self, features: Tensor, slices: int) -> Tensor:
        logits = functional.pixel_shuffle(self.head(features).permute(0, 3, 1, 2).contiguous(), self.fold)
        return logits.unflatten(0, (-1, slices)).transpose(1, 2)

    def for_inference(self) -> "UNet":
        """A copy with each batch normalisation folded into its convolution."""
        copy = deepcopy(self).eval().requires_grad_(False)
        for module in copy.modules():
            if isinstance(module, Convolution) and isinstance(module.normalise, nn.BatchNorm2d):
                module.convolve = fuse_conv_bn_eval(module.convolve, module.normalise)
                module.normalise = nn.Identity()
        return copy
