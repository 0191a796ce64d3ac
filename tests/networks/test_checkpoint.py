import argparse
import json
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from networks.checkpoint import Description, read_checkpoint, save_checkpoint
from networks.dsddn.loading import SHIPPED, load_dsddn
from runtime import InputError


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.fixture(params=[True, False], ids=["zip", "before PyTorch 1.6"])
def save(request):
    return partial(torch.save, _use_new_zipfile_serialization=request.param)


def test_round_trip(tmp_path):
    description = Description("dsddn", "edge", ["Kühe"], ["some data"])
    save_checkpoint(tmp_path / "a.safetensors", {"w": torch.ones(2)}, description)
    tensors, read = read_checkpoint(tmp_path / "a.safetensors")
    assert read == description and tensors["w"].tolist() == [1, 1]


@pytest.mark.parametrize("wrap", [lambda state: state, lambda state: {"model": state, "epoch": 3}])
def test_plain_state_dicts_load(tmp_path, save, wrap):
    save(wrap({"module.w": torch.ones(2)}), tmp_path / "a.pth")
    assert list(read_checkpoint(tmp_path / "a.pth")[0]) == ["w"]


def test_every_kind_of_tensor_comes_back_as_it_was_beside_a_run_s_settings(tmp_path, save):
    table = torch.arange(24.0).view(4, 6)
    kinds = (
        torch.float64,
        torch.float16,
        torch.bfloat16,
        torch.int64,
        torch.int32,
        torch.int8,
        torch.uint8,
        torch.bool,
    )
    state = torch.nn.BatchNorm2d(3).state_dict(keep_vars=True)
    state |= {str(kind): table.to(kind) for kind in kinds}
    state |= {"whole": table, "turned": table.T, "part": table[1:, ::2], "empty": torch.ones(0, 2)}
    save({"net": state, "settings": argparse.Namespace(device=torch.device("cpu"), sizes={1, 2})}, tmp_path / "a.tar")
    torch.testing.assert_close(read_checkpoint(tmp_path / "a.tar")[0], dict(state), rtol=0, atol=0)


def test_a_file_cut_short_anywhere_is_refused(tmp_path, save):
    save({"w": torch.ones(40), "b": torch.ones(9)}, path := tmp_path / "a.pth")
    whole = path.read_bytes()
    for length in [*np.random.default_rng(0).integers(0, len(whole), 60), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="is damaged"):
            read_checkpoint(path)


def test_pickled_objects_are_never_run(tmp_path, save):
    save({"w": Touches(tmp_path / "ran")}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="pickled objects"):
        read_checkpoint(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"not weights", b"PK\x03\x04 cut short"])
def test_damaged_files_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_checkpoint(tmp_path / name)


def test_newer_formats_and_nans_are_refused(tmp_path):
    path = tmp_path / "a.safetensors"
    save_file({"w": torch.ones(1)}, path, {"edgetrack": json.dumps({"format_version": 2})})
    with pytest.raises(InputError, match="newer"):
        read_checkpoint(path)
    save_file({"w": torch.tensor([torch.nan])}, path)
    with pytest.raises(InputError, match="NaN or infinity in w"):
        read_checkpoint(path)


def test_a_mismatch_names_the_keys(tmp_path):
    tensors, description = read_checkpoint(SHIPPED)
    del tensors["pixel_norm.bias"]
    tensors |= {"stray.weight": torch.ones(1), "pixel_norm.weight": torch.ones(7)}
    save_checkpoint(tmp_path / "a.safetensors", tensors, description)
    with pytest.raises(InputError) as raised:
        load_dsddn(None, tmp_path / "a.safetensors")
    for fault in ("missing: pixel_norm.bias", "unexpected: stray.weight", "pixel_norm.weight is [7], not [256]"):
        assert fault in str(raised.value)


def test_a_whole_state_dict_replaces_detr_too(tmp_path):
    state = load_dsddn(None, None).network.state_dict()
    torch.save(state | {"std.norm.bias": torch.full((256,), 3.0)}, tmp_path / "whole.pt")
    network = load_dsddn(None, tmp_path / "whole.pt").network
    assert network.std.norm.bias.tolist() == [3] * 256 and network.classes[0] == "person"
