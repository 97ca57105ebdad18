import hashlib
import json
import os

import pytest
import safetensors
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib import Options, segment
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.progress import silent
from PlacentaSegLib.scanned import ScannedRegion
from PlacentaSegLib.strokes import Strokes
from PlacentaSegLib.unet.model_file import SHIPPED
from PlacentaSegLib.unet.prediction import predict_image
from PlacentaSegLib.unet.runner import load_network
from PlacentaSegLib.unet.torch_model import load_model, save_model
from Testing.unet.boxes import RELEASED, two_boxes


def test_the_shipped_model_is_small():
    assert SHIPPED.stat().st_size < 15e6


def test_a_model_round_trips(tmp_path):
    model = load_model(SHIPPED)
    save_model(model.network, model.config, tmp_path / "kopie é.safetensors")
    again = load_model(tmp_path / "kopie é.safetensors")
    assert again.config == model.config
    assert all(map(torch.equal, again.network.state_dict().values(), model.network.state_dict().values()))


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_model_still_segments(tmp_path, version):
    with safetensors.safe_open(RELEASED / "model-2.safetensors", "pt") as file:
        tensors, settings = {name: file.get_tensor(name) for name in file.keys()}, json.loads(file.metadata()["config"])  # noqa: SIM118
    if version == 1:
        del settings["second_opinion"]
    text = json.dumps(settings)
    content = b"".join([text.encode(), *(tensors[name].numpy().tobytes() for name in sorted(tensors))])
    header = {"placentaseg": str(version), "config": text, "sha256": hashlib.sha256(content).hexdigest()}
    safetensors.torch.save_file(tensors, tmp_path / "old", header)
    image, labels = two_boxes(4)
    found = predict_image(
        load_network(tmp_path / "old"), image, ScannedRegion(image), Strokes.none(2), None, False, silent
    )
    assert dice(found.segmentation.labels.array == 1, labels == 1) > 0.95
    with pytest.raises(InputError, match="does not tell the fetus"):
        segment(image, options=Options(model=tmp_path / "old", structures="all"))


@given(st.floats(0, 0.999), st.booleans())
def test_a_model_cut_short_or_with_a_changed_byte_is_refused(tmp_path_factory, place, cut):
    content, path = bytearray(SHIPPED.read_bytes()), tmp_path_factory.getbasetemp() / "damaged"
    index = int(place**4 * len(content))
    content[index] ^= 0xFF
    path.write_bytes(content[:index] if cut else content)
    with pytest.raises(InputError, match=r"damaged|not a PlacentaSeg"):
        load_model(path)


def test_a_pickle_is_refused_without_running_it(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(MakesAFolder(), tmp_path / "model.pt")
    with pytest.raises(InputError, match="not a PlacentaSeg model"):
        load_model(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("header", "message"), [(None, "not a PlacentaSeg"), ({"placentaseg": "99"}, "Upgrade")])
def test_a_foreign_or_later_model_is_named_as_such(tmp_path, header, message):
    safetensors.torch.save_file({"weight": torch.ones(2)}, tmp_path / "other", header)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "other")


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_model(tmp_path / "nothing")
