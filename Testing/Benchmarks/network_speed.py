"""How quick `auto` is, beside MONAI: python -m Testing.Benchmarks.network_speed"""

import timeit

import numpy as np
import torch
from scipy import ndimage

from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.stack import StackOrder
from PlacentaSegLib.unet.auto import segment_auto
from PlacentaSegLib.unet.devices import choose_device, fast_precision
from PlacentaSegLib.unet.inference import predict, views_of
from PlacentaSegLib.unet.model_file import SHIPPED, load_model
from PlacentaSegLib.unet.preprocessing import prepare
from PlacentaSegLib.volume import Volume
from Testing.Benchmarks.footprint import in_new_process, peak_megabytes
from Testing.Benchmarks.tables import row, table_head


def best_of_three(work):
    return min(timeit.repeat(work, number=1, repeat=3))


def first_and_later_runs(image):
    first, *later = (segment_auto(image).seconds for _ in range(3))
    return first, min(later), peak_megabytes()


def against_monai(image):
    """The same weights, blocks, overlap and passes. The plain peer is float32, as MONAI is by default."""
    from monai.inferers import sliding_window_inference

    model, device = load_model(SHIPPED), choose_device("auto")
    prepared = prepare(StackOrder.of(image, 2).to_stack(image), model.config.preprocessing)
    blocks, multiple = model.config.blocks, model.config.architecture.size_multiple
    window = (blocks.slices, *(size + -size % multiple for size in prepared.shape[1:]))
    padding = (0, window[2] - prepared.shape[2], 0, window[1] - prepared.shape[1])
    volume = torch.nn.functional.pad(torch.tensor(prepared), padding)[None, None].to(device)
    weights = torch.tensor(blocks.weights).view(-1, 1, 1).expand(window).to(device)
    overlap = (1 - (blocks.stride + 0.01) / blocks.slices, 0, 0)
    ours, plain = model.network.for_inference().to(device, fast_precision(device)), model.network.to(device)

    def averaged(block):
        return sum(back(plain(there(block))).softmax(1) for there, back in views_of(blocks))

    @torch.inference_mode()
    def monai():
        found = sliding_window_inference(volume, window, 1, averaged, overlap, roi_weight_map=weights)
        return found[0, :, :, : prepared.shape[1], : prepared.shape[2]].cpu().numpy()

    def own():
        return predict(ours, model.config, prepared, 1).mean(axis=0)

    seconds, (a, b) = [best_of_three(work) for work in (own, monai)], (work().argmax(axis=0) for work in (own, monai))
    table_head(f"Inference on {device.type}", "PlacentaSeg", "MONAI", "Ratio", "Dice between them")
    scores = ", ".join(f"{dice(a == label, b == label):.4f}" for label in (1, 2))
    row(
        str(fast_precision(device)), *(f"{value:.2f} s" for value in seconds), f"{seconds[1] / seconds[0]:.1f}×", scores
    )


if __name__ == "__main__":
    usual = simulate(5200, weeks=30, pixel_mm=1.5, slice_mm=7, shape=(256, 256, 40)).image
    large = Volume(ndimage.zoom(usual.array, (2, 2, 2.5), order=1), usual.affine / (2, 2, 2.5, 1))
    table_head("`auto`, median of three processes", "First run, s", "Later runs, s", "Peak MB")
    for image in (usual, large):
        first, later, peak = np.median([in_new_process(first_and_later_runs, image) for _ in range(3)], axis=0)
        row("×".join(map(str, image.shape)), f"{first:.2f}", f"{later:.2f}", f"{peak:.0f}")
    against_monai(usual)
