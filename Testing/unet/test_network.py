from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib.unet.config import PRESETS, Blocks
from PlacentaSegLib.unet.inference import block_indices, predict
from PlacentaSegLib.unet.model_file import SHIPPED, load_model
from PlacentaSegLib.unet.network import Convolution, UNet


def test_the_paper_preset_has_four_levels_and_eighteen_convolutions():
    network = UNet(PRESETS["paper"][0].architecture)
    weighted = [module for module in network.modules() if hasattr(module, "weight")]
    assert (len(network.down), len(weighted)) == (4, 18)
    assert network(torch.rand(1, 1, 5, 16, 24)).shape == (1, 3, 5, 16, 24)


def test_a_convolution_across_slices_keeps_blocks_apart():
    layer, blocks = Convolution(2, 3, depth=3, batch_norm=False), torch.rand(2, 2, 5, 6, 7)
    found = layer(blocks.transpose(1, 2).flatten(0, 1), 5).unflatten(0, (2, 5)).transpose(1, 2)
    assert torch.allclose(found, layer.convolve(blocks).relu(), atol=1e-6)


@torch.no_grad()
def test_folding_the_normalisation_does_not_change_the_output():
    network, block = load_model(SHIPPED).network, torch.rand(1, 1, 5, 32, 64)
    assert torch.allclose(network.for_inference()(block), network(block), atol=1e-3)


@given(st.integers(1, 60), st.integers(1, 6), st.integers(1, 5))
def test_blocks_cover_every_slice_at_the_given_step(count, step, stride):
    indices = block_indices(count, step, Blocks(stride=stride))
    assert set(indices.ravel()) == set(range(count))
    assert set(np.diff(indices).ravel()) <= {0, step}


@torch.no_grad()
def test_prediction_is_the_mean_of_overlapping_blocks_and_further_passes_are_mirrored_and_turned():
    model = load_model(SHIPPED)
    config = replace(model.config, blocks=Blocks(stride=1, centre_weight=1))
    image = np.random.default_rng(0).random((6, 32, 32), np.float32)
    passes = predict(model.network, config, image, step=1, batch=2)
    first, second = (model.network(torch.tensor(image[None, None, k : k + 5]))[0].softmax(0) for k in (0, 1))
    assert passes[0, :, 2] == pytest.approx(((first[:, 2] + second[:, 1]) / 2).numpy(), abs=1e-5)
    turned = predict(model.network, config, np.rot90(image, 1, (1, 2)).copy(), 1)[0]
    assert passes[2] == pytest.approx(np.rot90(turned, -1, (2, 3)), abs=1e-5)
    assert passes[1] == pytest.approx(
        predict(model.network, config, image[..., ::-1].copy(), 1)[0, ..., ::-1], abs=1e-5
    )
