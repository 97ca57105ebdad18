from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.stack import StackOrder
from PlacentaSegLib.unet.config import PRESETS, Blocks
from PlacentaSegLib.unet.inference import block_indices, predict
from PlacentaSegLib.unet.model_file import SHIPPED, load_model
from PlacentaSegLib.unet.network import Convolution, UNet
from PlacentaSegLib.unet.preprocessing import prepare
from Testing.pregnancies import small_scan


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


def prepared_scan(config):
    image = small_scan(margin_mm=90).image
    prepared = prepare(StackOrder.of(image, 2).to_stack(image), config.preprocessing)
    return np.pad(prepared, [(0, 0), *((0, -size % 32) for size in prepared.shape[1:])])


@torch.no_grad()
def test_prediction_is_the_mean_of_overlapping_blocks():
    model = load_model(SHIPPED)
    config = replace(model.config, blocks=Blocks(slices=5, stride=1, centre_weight=1))
    image = np.random.default_rng(0).random((6, 32, 32), np.float32)
    passes = predict(model.network, config, image, step=1, batch=2)
    first, second = (model.network(torch.tensor(image[None, None, k : k + 5]))[0].softmax(0) for k in (0, 1))
    assert passes[0, :, 2] == pytest.approx(((first[:, 2] + second[:, 1]) / 2).numpy(), abs=1e-5)


def test_further_passes_match_those_over_the_whole_image_mirrored_and_turned():
    model = load_model(SHIPPED)
    image, once = prepared_scan(model.config), replace(model.config.blocks, mirror=False, turn=False)

    def plain(values):
        return predict(model.network, replace(model.config, blocks=once), values.copy(), 1)[0].argmax(axis=0)

    _, *further = predict(model.network, model.config, image, 1).argmax(axis=1)
    wholes = plain(image[..., ::-1])[..., ::-1], np.rot90(plain(np.rot90(image, 1, (1, 2))), -1, (1, 2))
    for found, whole in zip(further, wholes, strict=True):
        assert dice(found == 1, whole == 1) > 0.97


def test_where_the_uterus_fills_the_image_further_passes_are_exactly_the_mirrored_and_turned_ones():
    model = load_model(SHIPPED)
    whole = prepared_scan(model.config)
    middle, row, column = np.array(whole.shape) // 2
    image = whole[middle - 4 : middle + 5, row - 48 : row + 16, column - 48 : column + 16].copy()
    passes = predict(model.network, model.config, image, step=1)
    turned = predict(model.network, model.config, np.rot90(image, 1, (1, 2)).copy(), 1)[0]
    assert passes[2] == pytest.approx(np.rot90(turned, -1, (2, 3)), abs=1e-5)
    mirrored = predict(model.network, model.config, image[..., ::-1].copy(), 1)[0]
    assert passes[1] == pytest.approx(mirrored[..., ::-1], abs=1e-5)


def test_a_frozen_normalisation_gives_the_output_and_gradients_of_the_plain_layers():
    layer, features = Convolution(2, 3, depth=1, batch_norm=True), torch.rand(4, 2, 6, 7)
    for _ in range(20):
        layer(features, 1)
    layer.eval()
    folded, plain = layer(features, 1), layer.normalise(layer.convolve(features)).relu()
    assert torch.allclose(folded, plain, atol=1e-5)
    gradients = (torch.autograd.grad(each.square().sum(), list(layer.parameters())) for each in (folded, plain))
    assert all(torch.allclose(*pair, atol=1e-3) for pair in zip(*gradients, strict=True))
