"""The paper preset against outputs of the authors' own network, loaded from a file laid out like their checkpoint."""

import csv
import sys
import types
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch

from export import trdimp
from export.eager import EagerBackend
from export.tracing import trace
from networks.box_loading import load_box_network
from networks.trdimp.filter import gaussian
from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from tests.support.scenes import SHARED, needs_shared

pytestmark = [needs_shared, pytest.mark.xdist_group("reference")]
REFERENCE = SHARED / "reference/trdimp"
SUBSAMPLED = 32


def draw(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape).astype(np.float32)


@pytest.fixture(scope="module")
def expected():
    return dict(np.load(REFERENCE / "outputs.npz"))


def published_state(expected):
    state = {}
    for row in csv.DictReader((REFERENCE / "keys.tsv").read_text().splitlines(), delimiter="\t"):
        shape = () if row["shape"] == "scalar" else tuple(map(int, row["shape"].split("x")))
        noise = draw(row["same_tensor_as"] or row["key"], shape) if shape else np.float32(0)
        rules = {"weight": noise / np.prod(shape[1:]) ** 0.5, "scale": 1 + 0.1 * abs(noise), "shift": 0.01 * noise}
        value = expected[f"param/{row['key']}"] if row["rule"] == "stored" else rules.get(row["rule"], 0)
        state[row["key"]] = torch.tensor(value, dtype=torch.float32)
    return state


@pytest.fixture(scope="module")
def network(expected, tmp_path_factory):
    module = types.ModuleType("ltr_settings")
    module.Settings = type("Settings", (), {"__module__": module.__name__})
    settings, path = module.Settings(), tmp_path_factory.mktemp("published") / "trdimp_net.pth.tar"
    settings.batch_size = 40
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, module.__name__, module)
        content = {"epoch": 50, "net": published_state(expected), "settings": settings, "optimizer": {"state": {}}}
        torch.save(content, path, _use_new_zipfile_serialization=False)
    network = load_box_network("trdimp", None, path).network.requires_grad_(False)
    network.config = replace(network.config, mask_sigma=2.0)  # as the stored masks have
    return network


def assert_close(actual, reference, name):
    actual = np.asarray(actual).reshape(reference.shape)
    assert np.linalg.norm(actual - reference) < 1e-3 * np.linalg.norm(reference), name


def planes(maps, side=22):
    """Ours are channels last."""
    return np.asarray(maps).reshape(-1, side, side, maps.shape[-1]).transpose(0, 3, 1, 2)[:, ::SUBSAMPLED]


def own_features():
    latent = draw("latent", (2, 6, 22, 22))
    latent = np.concatenate([latent, np.roll(latent[:1], (1, 2), (2, 3))])
    mixed = np.einsum("ck,nkhw->nchw", draw("mix", (512, 6)), latent) + 0.5 * draw("noise", (3, 512, 22, 22))
    return np.ascontiguousarray((0.0045 * mixed).reshape(3, 512, -1).transpose(0, 2, 1))


class Traced:
    """Exports each graph when it is first asked for, and runs it in ONNX Runtime."""

    def __init__(self, graphs):
        self.graphs, self.backends = graphs, {}

    def run(self, name, inputs):
        if name not in self.backends:
            model = trace(self.graphs[name].module, inputs, list(EagerBackend(self.graphs).run(name, inputs)))
            self.backends[name] = OnnxRuntimeBackend({name: model.SerializeToString()})
        return self.backends[name].run(name, inputs)


@pytest.fixture(params=[EagerBackend, Traced], ids=["pytorch", "exported"])
def backend(request, network):
    return request.param(trdimp.describe("trdimp", network, {}).graphs)


def pixels(name, roll=(0, 0)):
    """The reference's input is already standardised, so this undoes what the graph will do."""
    image = np.roll(draw(name, (3, 22, 22)).repeat(16, 1).repeat(16, 2), roll, (1, 2)).transpose(1, 2, 0)
    return (255 * (image * [0.229, 0.224, 0.225] + [0.485, 0.456, 0.406])).astype(np.float32)[None]


def test_the_trunk_and_the_box_scorer(backend, network, expected):
    first = backend.run("backbone", {"image": pixels("template0")})
    search = backend.run("backbone", {"image": pixels("template0", (16, 32))})
    assert_close(planes(search["middle"], 44), expected["search_layer2"], "layer2")
    assert_close(planes(search["coarse"]), expected["search_layer3"], "layer3")
    assert_close(planes(search["features"]), expected["search_features"], "features")
    box = expected["template_boxes"][0].astype(np.float32)
    target = backend.run("describe", {"box": box, "middle": first["middle"], "coarse": first["coarse"]})["target"]
    assert_close(target[:256], expected["modulation_layer2"], "modulation_layer2")
    assert_close(target[256:], expected["modulation_layer3"], "modulation_layer3")
    maps = network.box_head.modulate(
        [torch.tensor(search[name][None]) for name in ("middle", "coarse")], torch.tensor(target[None])
    )
    scores, gradients = network.box_head.score_with_gradient(maps, torch.tensor(expected["proposals"]).float())
    assert_close(scores, expected["proposal_scores"], "scores")
    assert_close(gradients, expected["proposal_gradients"], "gradients")


def test_the_transformer_and_the_filter(backend, network, expected):
    features, boxes = own_features(), expected["template_boxes"].astype(np.float32)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    assert_close(gaussian(torch.tensor(centres), 22, 2.0), expected["template_masks"], "masks")
    encoded = network.transformer.encode(torch.tensor(features[None, :2]))
    assert_close(planes(encoded.numpy()), expected["encoded_templates"], "encoded")
    memory = backend.run("encode", {"templates": features[:2], "centres": centres})

    def locate(index, weights):
        inputs = {"features": features[index], "weights": weights} | {name: each[None] for name, each in memory.items()}
        return backend.run("locate", inputs)

    samples = np.stack([locate(index, np.zeros((512, 16), np.float32))["decoded"] for index in (0, 1)])
    assert_close(planes(samples), expected["decoded_templates"], "decoded")
    guesses = [backend.run("initialise", {"decoded": samples[row], "box": boxes[row]})["filter"] for row in (0, 1)]
    filters, fixed = (
        [np.mean(guesses, 0)],
        {"samples": samples, "centres": centres, "importance": np.full(2, 0.5, np.float32)},
    )
    for _ in range(5):
        filters.append(backend.run("optimise", fixed | {"weights": filters[-1]})["filter"])
    for steps, name in ((0, "filter_initial"), (1, "filter_after_1"), (5, "filter_after_5")):
        assert_close(filters[steps], expected[name], name)
    found = locate(2, filters[5])
    assert_close(planes(found["decoded"]), expected["decoded_search"], "search")
    assert_close(found["scores"], expected["scores"], "scores")
