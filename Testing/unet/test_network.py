import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib.stack import StackOrder
from PlacentaSegLib.unet.config import PRESETS, Blocks, ModelConfig, Preprocessing
from PlacentaSegLib.unet.inference import block_indices, predict
from PlacentaSegLib.unet.model_file import SHIPPED, read_model
from PlacentaSegLib.unet.network import Convolution, UNet
from PlacentaSegLib.unet.onnx_engine import OnnxEngine
from PlacentaSegLib.unet.onnx_export import onnx_graph
from PlacentaSegLib.unet.preprocessing import prepare
from PlacentaSegLib.unet.torch_engine import TorchEngine
from PlacentaSegLib.unet.torch_model import load_model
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
    network, block = load_model(SHIPPED).network, torch.rand(1, 4, 5, 32, 64)
    assert torch.allclose(network.for_inference()(block), network(block), atol=1e-3)


@given(st.integers(1, 60), st.integers(1, 6), st.integers(1, 5))
def test_blocks_cover_every_slice_at_the_given_step(count, step, stride):
    indices = np.array(block_indices(count, step, Blocks(9, stride)))
    assert set(indices.ravel()) == set(range(count))
    assert set(np.diff(indices).ravel()) <= {0, step}


def brightness_engine(block):
    """Takes bright voxels for placenta, whichever way round it sees them."""
    return np.stack([1 - block[0], block[0], *np.zeros((3, *block.shape[1:]), np.float32)])


@pytest.mark.parametrize("blocks", [Blocks(), Blocks(slices=5, stride=2, centre_weight=3, turn=False)])
def test_every_pass_puts_each_voxel_back_where_it_came_from(blocks):
    image = np.zeros((23, 70, 150), np.float32)
    image[4:19, 10:40, 60:100] = np.random.default_rng(0).uniform(0.6, 1, (15, 30, 40))
    config = ModelConfig(preprocessing=Preprocessing(window_on_uterus=False), blocks=blocks)
    passes = predict(brightness_engine, config, image, np.array([3.0, 2, 2]))
    assert image[passes.box].sum() == pytest.approx(image.sum()) and image[passes.box].size < image.size
    assert all(each[1] == pytest.approx(image[passes.box], abs=1e-6) for each in passes.probabilities)


def test_passes_in_the_other_planes_come_back_on_the_stacks_grid():
    image = np.zeros((30, 70, 90), np.float32)
    image[6:20, 10:40, 30:80] = 0.9
    config = ModelConfig(preprocessing=Preprocessing(window_on_uterus=False))
    passes = predict(brightness_engine, config, image, np.array([3.0, 2, 2]), reformat=True)
    assert len(passes.probabilities) == 6
    assert all(np.mean((each[1] > 0.45) != (image[passes.box] > 0)) < 0.01 for each in passes.probabilities)


def test_one_end_of_a_stack_informs_the_other():
    network, block = load_model(SHIPPED).network, torch.rand(1, 4, 60, 32, 32, requires_grad=True)
    network(block)[:, 1, 0].sum().backward()
    assert block.grad[:, 0, -1].any()


@pytest.mark.parametrize("shape", [(1, 32, 32), (7, 96, 64)])
def test_the_exported_graph_gives_what_torch_gives(shape):
    model, block = load_model(SHIPPED), np.random.default_rng(0).random((4, *shape), np.float32)
    found = OnnxEngine(onnx_graph(model.network, model.config.architecture, ()))(block)
    assert found == pytest.approx(model.network(torch.tensor(block)[None])[0].softmax(dim=0).detach().numpy(), abs=1e-3)


def test_the_shipped_graph_in_8_bits_labels_as_its_weights_do():
    model, image = load_model(SHIPPED), small_scan().image
    stack = prepare(StackOrder.of(image, 2).to_stack(image), model.config.preprocessing)
    engines = OnnxEngine(read_model(SHIPPED).graph), TorchEngine(model.network, "cpu")
    quantised, exact = (predict(engine, model.config, stack, np.array([5.0, 2, 2])) for engine in engines)
    volumes = [np.count_nonzero(each.probabilities.mean(axis=0)[1] > 0.5) for each in (quantised, exact)]
    assert volumes[0] == pytest.approx(volumes[1], rel=0.02)


def test_a_frozen_normalisation_gives_the_output_and_gradients_of_the_plain_layers():
    layer, features = Convolution(2, 3, depth=1, batch_norm=True), torch.rand(4, 2, 6, 7)
    for _ in range(20):
        layer(features, 1)
    layer.eval()
    folded, plain = layer(features, 1), layer.normalise(layer.convolve(features)).relu()
    assert torch.allclose(folded, plain, atol=1e-5)
    gradients = (torch.autograd.grad(each.square().sum(), list(layer.parameters())) for each in (folded, plain))
    assert all(torch.allclose(*pair, atol=1e-3) for pair in zip(*gradients, strict=True))
