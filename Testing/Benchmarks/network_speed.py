"""How quick `auto` is, beside MONAI: python -m Testing.Benchmarks.network_speed"""

import timeit

import numpy as np
from scipy import ndimage

from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.stack import StackOrder
from PlacentaSegLib.unet.auto import segment_auto
from PlacentaSegLib.unet.inference import orientations, predict
from PlacentaSegLib.unet.model_file import SHIPPED, read_model
from PlacentaSegLib.unet.onnx_engine import OnnxEngine
from PlacentaSegLib.unet.preprocessing import network_input, prepare
from PlacentaSegLib.volume import Volume
from Testing.Benchmarks.footprint import in_new_process, peak_megabytes
from Testing.Benchmarks.tables import row, table_head
from Testing.pregnancies import PLAIN


def best_of_three(work):
    return min(timeit.repeat(work, number=1, repeat=3))


def first_and_later_runs(image):
    first, *later = (segment_auto(image).seconds for _ in range(3))
    return first, min(later), peak_megabytes()


def against_monai(image):
    """The same weights and passes on the whole stack, in float32 as MONAI is by default."""
    import torch
    from monai.inferers import sliding_window_inference

    from PlacentaSegLib.unet.torch_model import load_model

    model, engine = load_model(SHIPPED), OnnxEngine(read_model(SHIPPED).graph)
    config, stack = model.config, StackOrder.of(image, 2).to_stack(image)
    prepared = prepare(stack, config.preprocessing)
    spacing = stack.spacing * stack.shape / prepared.shape
    volume = torch.tensor(network_input(prepared, config.architecture.channels, spacing))[None]
    window = (len(prepared), *(size + -size % config.architecture.size_multiple for size in prepared.shape[1:]))

    def averaged(block):
        outputs = (
            model.network(torch.tensor(view.applied(block.numpy()).copy())) for view in orientations(config.blocks)
        )
        return torch.tensor(
            sum(
                view.undone(out.softmax(1).numpy())
                for view, out in zip(orientations(config.blocks), outputs, strict=True)
            )
        )

    @torch.inference_mode()
    def monai():
        return sliding_window_inference(volume, window, 1, averaged)[0].numpy().argmax(axis=0) == 1

    def own():
        passes, placenta = predict(engine, config, prepared, spacing), np.zeros(prepared.shape, bool)
        placenta[passes.box] = passes.probabilities.mean(axis=0).argmax(axis=0) == 1
        return placenta

    seconds = [best_of_three(work) for work in (own, monai)]
    table_head("PlacentaSeg", "MONAI", "Ratio", "Dice between them")
    row(*(f"{value:.2f} s" for value in seconds), f"{seconds[1] / seconds[0]:.1f}×", f"{dice(own(), monai()):.3f}")


if __name__ == "__main__":
    usual = simulate(
        4200, weeks=28, contrast="t2", plane="axial", pixel_mm=1.5, slice_mm=7, shape=(256, 256, 40), **PLAIN
    ).image
    large = Volume(ndimage.zoom(usual.array, (2, 2, 2.5), order=1), usual.affine / (2, 2, 2.5, 1))
    table_head("`auto`, median of three processes", "First run, s", "Later runs, s", "Peak MB")
    for image in (usual, large):
        first, later, peak = np.median([in_new_process(first_and_later_runs, image) for _ in range(3)], axis=0)
        row("×".join(map(str, image.shape)), f"{first:.2f}", f"{later:.2f}", f"{peak:.0f}")
    against_monai(usual)
