import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from PlacentaSegLib.errors import CancelledError, InputError
from PlacentaSegLib.io import write_image, write_segmentation
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.structures import RESULT_SEGMENTS
from PlacentaSegLib.unet.config import PRESETS, Architecture, ModelConfig, Recipe
from PlacentaSegLib.unet.torch_model import load_model, save_model
from PlacentaSegLib.unet.training.cropping import cropped
from PlacentaSegLib.unet.training.dataset import Case, find_cases, split_by_patient
from PlacentaSegLib.unet.training.labelled import LabelledSource
from PlacentaSegLib.unet.training.loop import train, untrained
from PlacentaSegLib.unet.training.loss import loss
from PlacentaSegLib.unet.training.simulated import SimulatedSource
from PlacentaSegLib.unet.training.source import CORD, Example, MixedSource
from Testing.commands import COMMAND, run, run_json
from Testing.unet.boxes import RELEASED, two_boxes

TINY = ModelConfig(Architecture((8, 16), ((1,), (3,)), context_dilations=((), (1,)), attention_layers=0))
OWN_VALUES = ["--placenta", 7, "--cavity", 3, "--real-share", 1]
QUICK = Recipe(steps=150, batch=2, crop_pixels=32, learning_rate=0.01, validations=3)


@pytest.fixture
def nnunet(tmp_path):
    """The user's placenta is 7 and their cavity 3."""
    for name in ("imagesTr", "labelsTr"):
        (tmp_path / "set" / name).mkdir(parents=True)
    for seed in range(3):
        image, labels = two_boxes(seed)
        write_image(image, tmp_path / "set" / "imagesTr" / f"case{seed}_0000.nii.gz")
        write_image(image.with_array(np.uint8([0, 7, 3])[labels]), tmp_path / "set" / "labelsTr" / f"case{seed}.nii.gz")
    return tmp_path / "set"


@pytest.fixture
def source(nnunet):
    return LabelledSource(*split_by_patient(find_cases(nnunet), None, 0), TINY, {1: [7], 2: [3]})


@pytest.fixture
def tiny_model(tmp_path):
    save_model(untrained(TINY).network, TINY, tmp_path / "tiny")
    return tmp_path / "tiny"


def test_training_learns_mapped_labels_and_keeps_its_best_step(source, tmp_path):
    outcome = train(untrained(TINY), source, QUICK, tmp_path / "model")
    assert min(outcome.best["placenta"], outcome.best["cavity"]) > 0.75
    config = load_model(tmp_path / "model").config
    assert config.stages[0]["best"] == outcome.best and config.plausibility.placenta_ml[0] < 10
    assert Image.open(outcome.curve).format == "PNG" and not list(tmp_path.glob("*.checkpoint"))


def test_a_run_that_only_does_harm_keeps_the_starting_weights(source, tmp_path):
    train(untrained(TINY), source, QUICK, tmp_path / "good")
    harmful = replace(QUICK, steps=4, learning_rate=0.5)
    assert train(load_model(tmp_path / "good"), source, harmful, tmp_path / "after").best["step"] == 0
    good, after = (load_model(tmp_path / name).network.state_dict() for name in ("good", "after"))
    assert all(torch.equal(good[name], after[name]) for name in good)


def test_a_stopped_run_resumes_to_the_same_weights_but_not_with_other_options(source, tmp_path):
    def stop_halfway(fraction, step):
        if fraction > 0.5:
            raise CancelledError

    recipe = replace(QUICK, steps=9)
    with pytest.raises(CancelledError):
        train(untrained(TINY), source, recipe, tmp_path / "stopped", progress=stop_halfway)
    assert not (tmp_path / "stopped").exists()
    with pytest.raises(InputError, match="other data or options"):
        train(untrained(TINY), source, QUICK, tmp_path / "stopped")
    assert train(untrained(TINY), source, recipe, tmp_path / "stopped").resumed_from == 3
    train(untrained(TINY), source, recipe, tmp_path / "whole")
    stopped, whole = (load_model(tmp_path / name).network.state_dict() for name in ("stopped", "whole"))
    assert all(torch.equal(stopped[name], whole[name]) for name in whole)


def test_the_command_resumes_after_a_kill(nnunet, tiny_model, tmp_path):
    arguments = ["train", nnunet, "-o", tmp_path / "m", "--from", tiny_model, *OWN_VALUES, "--steps", 8]
    with subprocess.Popen([*COMMAND, *map(str, arguments)]) as child:
        while child.poll() is None and not (tmp_path / "m.checkpoint").exists():
            time.sleep(0.01)
        child.kill()
    assert not (tmp_path / "m").exists()
    assert run_json(*arguments)["resumed_from_step"] > 0
    assert load_model(tmp_path / "m").config.stages[0]["training_cases"] == 2


def test_the_paper_recipe_trains_on_pairs_of_image_and_seg_nrrd(tmp_path):
    for seed in range(2):
        image, labels = two_boxes(seed)
        write_image(image, tmp_path / f"p{seed}.nrrd")
        write_segmentation(Segmentation(image.with_array(labels), 2, RESULT_SEGMENTS), tmp_path / f"p{seed}.seg.nrrd")
    config, recipe = PRESETS["paper"]
    start = untrained(config)
    before = start.network.head.weight.detach().clone()
    source = LabelledSource(*split_by_patient(find_cases(tmp_path), None, 0), config)
    assert train(start, source, replace(recipe, epochs=1, crop_pixels=32), tmp_path / "model").best["step"] == 1
    assert not torch.equal(before, start.network.head.weight)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "label values [3, 7]"),
        (["--placenta", 7], "both structures"),
        (["--placenta", 7, "--cavity", 7], "different label values"),
        (["--patient", "case"], "none is left to validate on"),
        (["--patient", "("], "not a regular expression"),
        (["--steps", 0], "above zero"),
        (["--hold-out", "nobody"], "case0, case1, case2"),
    ],
)
def test_bad_options_exit_2_with_the_cause(nnunet, tmp_path, options, message):
    done = run("train", nnunet, "-o", tmp_path / "model", *options)
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "model").exists()


def test_an_image_without_labels_is_named(nnunet):
    (nnunet / "labelsTr" / "case1.nii.gz").unlink()
    with pytest.raises(InputError, match="case1"):
        find_cases(nnunet)


@pytest.mark.parametrize("form", ["p{}_{}", "sub-{}_ses-2_{}", "mother{}/{}"])
def test_no_patient_is_on_both_sides_of_the_split(form):
    cases = [Case(form.format(number, view), Path(str(number)), Path()) for number in range(10) for view in "abc"]
    training, validation = ({case.image for case in group} for group in split_by_patient(cases, None, 0))
    assert (len(training), len(validation)) == (8, 2)


@pytest.mark.parametrize("seed", range(12))
def test_cropping_moves_labels_and_tissues_with_the_image(seed):
    labels = two_boxes(0)[1].T.copy()
    example = Example(np.float32(labels == 1), labels, np.array([3.0, 2, 2]), labels if seed % 2 else None)
    block = cropped(example, ModelConfig(), QUICK, np.random.default_rng(seed))
    assert block.image[block.labels == 1].mean() > 0.7 and block.image[block.labels != 1].mean() < 0.05
    assert block.tissues is None or np.array_equal(block.tissues, block.labels)


def test_the_loss_asks_only_what_the_labels_say():
    labels = torch.tensor([0, 1, 2, 3, 255]).repeat_interleave(2000)
    right = 12 * torch.eye(5)[:, [0, 1, 4, 3, 0]].repeat_interleave(2000, 1).requires_grad_()
    assert loss(right, labels, 1.0) < 0.01 and loss(right, labels.masked_fill(labels == 2, CORD), 1.0) > 1
    logits = torch.rand(5, len(labels), requires_grad=True)
    loss(logits, labels, 1.0).backward()
    assert not logits.grad[:, labels == 255].any() and logits.grad[:, labels == 2].any()


def test_a_simulated_example_depends_only_on_its_place_in_the_run():
    first, again, later = (
        SimulatedSource(TINY, QUICK).example(np.random.default_rng(0), position).image for position in (0, 0, 9000)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, later)


def test_fine_tuning_mixes_in_simulation_and_prints_the_old_score_beside_the_new(nnunet, tiny_model, tmp_path):
    mixed = MixedSource(
        LabelledSource(find_cases(nnunet), [], TINY, {1: [7], 2: [3]}), SimulatedSource(TINY, QUICK), 0.75
    )
    assert [mixed.example(np.random.default_rng(0), position).simulated for position in range(4)].count(True) == 1
    options = ["--from", tiny_model, *OWN_VALUES, "--steps", 60, "--learning-rate", 0.01, "--hold-out", "case1"]
    printed = run_json("train", nnunet, "-o", tmp_path / "m", *options)
    assert (
        printed["validation_cases"] == ["case1"] and printed["after"]["placenta"] >= printed["before"]["placenta"] == 0
    )
    assert printed["before"]["refused"] == 1


def test_a_released_checkpoint_resumes(nnunet, tmp_path):
    shutil.copy(RELEASED / "training-1.checkpoint", tmp_path / "m.checkpoint")
    printed = run_json("train", nnunet, "-o", tmp_path / "m", "--from", RELEASED / "model-2.safetensors", *OWN_VALUES)
    assert printed["resumed_from_step"] == 3 and printed["best"]["placenta"] > 0.75
