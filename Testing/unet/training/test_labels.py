import json
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.cohort.review import decide
from PlacentaSegLib.cohort.training import training_cases
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import write_image, write_segmentation
from PlacentaSegLib.unet.training.dataset import Case, find_cases
from PlacentaSegLib.unet.training.labelled import read_case
from PlacentaSegLib.volume import Volume
from Testing.batches import IMAGE, MADE, batch, given_cases, without_a_slice
from Testing.commands import run, run_json
from Testing.pregnancies import restored

TRUTH = MADE.labels.array.copy()
TRUTH[:, :, ::2] = 255


def nnunet(folder, labels, names=None):
    for name, volume in (("imagesTr/a_0000.nii", IMAGE), ("labelsTr/a.nii", labels)):
        (folder / name).parent.mkdir()
        write_image(volume, folder / name)
    (folder / "dataset.json").write_text(json.dumps({"labels": names or {}}))
    return find_cases(folder)[0]


@pytest.mark.parametrize(
    ("names", "values", "mapping"),
    [
        ({"background": 0, "placenta": 1, "cavity": 2, "ignore": 3}, (1, 2, 3), None),
        ({"background": 0, "placenta": 1, "cavity": 2, "ignore": 3}, (1, 2, 3), {1: [1], 2: [2]}),
        ({"background": 0, "a": 1, "b": 2, "ignore": 3}, (1, 2, 3), None),
        ({"0": "background", "1": "Uterus", "2": "Placenta", "3": "ignore"}, (2, 1, 3), None),
        ({"background": 0, "uterus": [1, 2], "placenta": [2], "ignore": 4}, (2, 1, 4), None),
    ],
)
def test_dataset_json_says_what_the_values_mean_and_ignored_voxels_are_unlabelled(tmp_path, names, values, mapping):
    table = np.zeros(256, np.uint8)
    table[[1, 2, 255]] = values
    assert np.array_equal(read_case(nnunet(tmp_path, IMAGE.with_array(table[TRUTH]), names), mapping)[1].array, TRUTH)


@pytest.mark.parametrize("change", [np.eye(4, k=3) * 4, np.diag([0.1, 0, 0, 0])])
def test_labels_of_the_images_size_in_another_place_are_refused(tmp_path, change):
    with pytest.raises(InputError, match="origin, spacing or orientation"):
        read_case(nnunet(tmp_path, Volume(TRUTH, IMAGE.affine + change)), None)


def test_labels_stored_in_another_order_are_not(tmp_path):
    labels = restored(IMAGE.with_array(TRUTH), (2, 0, 1), (True, False, True))
    assert np.array_equal(read_case(nnunet(tmp_path, labels), None)[1].array, TRUTH)


def test_what_the_bounding_slices_cut_off_is_unlabelled(tmp_path):
    write_image(IMAGE, tmp_path / "a.nii")
    write_segmentation(replace(MADE, bounds=(2, 28), cut_by_bounds=(1,)), tmp_path / "a.seg.nrrd")
    labels = read_case(Case("a", tmp_path / "a.nii", tmp_path / "a.seg.nrrd"), None)[1].array
    assert np.flatnonzero((labels != 255).all(axis=(0, 1))).tolist() == list(range(2, 29))


def test_the_odd_data_sets(real_data, tmp_path):
    labels = read_case(find_cases(real_data / "odd" / "ignore-label")[0], {1: [1], 2: [2]})[1].array
    assert set(np.unique(labels)) == {0, 1, 2, 255}
    pytest.importorskip("torch")
    done = run("train", real_data / "odd" / "shifted-labels", "-o", tmp_path / "model")
    assert done.returncode == 2 and "origin" in done.stderr


def test_train_takes_a_batchs_corrected_and_accepted_outlines_and_no_others(tmp_path):
    out = tmp_path / "out"
    batch(given_cases(tmp_path, dict.fromkeys(["p1", "p2", "p3", "p4"], 0.1)), out)
    with pytest.raises(InputError, match="a person's check"):
        training_cases(out)
    corrected = without_a_slice(MADE)[0]
    decide(out, "p1", "", corrections={"p1": corrected})
    decide(out, "p2", "accepted")
    decide(out, "p3", "excluded", corrections={"p3": corrected})
    first, second = training_cases(out)
    assert (first.name, second.name) == ("p1", "p2")
    assert np.array_equal(read_case(first, None)[1].array, corrected.labels.array)

    pytest.importorskip("torch")
    from PlacentaSegLib.unet.config import Architecture, ModelConfig
    from PlacentaSegLib.unet.torch_model import save_model
    from PlacentaSegLib.unet.training.loop import untrained

    tiny = ModelConfig(Architecture((8, 16), ((1,), (3,)), context_dilations=((), (1,)), attention_layers=0))
    save_model(untrained(tiny).network, tiny, tmp_path / "tiny")
    found = run_json(
        "train", out, "-o", tmp_path / "model", "--from", tmp_path / "tiny", "--steps", 1, "--real-share", 1
    )
    assert sorted(found["training_cases"] + found["validation_cases"]) == ["p1", "p2"]
