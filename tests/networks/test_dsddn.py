import pytest
import torch
from transformers import DetrForObjectDetection

from networks.dsddn import detr
from networks.dsddn.config import MEMORY, QUERIES, WIDTH
from networks.dsddn.heads import crop_windows
from networks.dsddn.loading import SHIPPED, load_dsddn
from networks.dsddn.model import DSDDN
from networks.dsddn.spatial import Proposals
from networks.dsddn.temporal import Past
from tests.support.scenes import street

SHAPE = (3, 5)


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def shipped():
    return load_dsddn(None, None).network


def random_past(in_span, cells=15):
    span = (torch.arange(MEMORY) < in_span).float()[None]
    return Past(
        torch.randn(1, MEMORY, cells, WIDTH),
        torch.randn(1, MEMORY, QUERIES, WIDTH),
        torch.rand(1, MEMORY, QUERIES),
        span,
    )


def random_present():
    proposals = Proposals(torch.randn(1, QUERIES, WIDTH), torch.randn(1, QUERIES, 81), torch.rand(1, QUERIES, 4))
    return torch.randn(1, 15, WIDTH), proposals


def test_untrained_edge_equals_the_transformers_detr():
    network = detr.untrained_edge()
    image = torch.from_numpy(street()[0][:, :, ::-1].copy())[None]
    normalised = (image / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    expected = DetrForObjectDetection.from_pretrained(detr.REPOSITORY).eval()(normalised.permute(0, 3, 1, 2))

    tokens = network.backbone(image).tokens
    encoding, proposals = network.spatial(tokens)
    decoded = network.temporal(encoding, proposals, random_past(5, encoding.shape[1]), tokens.shape[1:3])

    close = {"atol": 5e-3, "rtol": 1e-3}
    torch.testing.assert_close(decoded.logits, expected.logits[..., [*detr.COCO_IDS, -1]], **close)
    torch.testing.assert_close(decoded.queries, expected.last_hidden_state, **close)
    torch.testing.assert_close(decoded.encoding, expected.encoder_last_hidden_state, **close)
    torch.testing.assert_close(proposals.boxes, expected.pred_boxes, atol=5e-4, rtol=0)


@pytest.mark.parametrize("in_span", [0, 3, 5])
def test_frames_outside_the_span_have_no_effect(shipped, in_span):
    present, past, other = random_present(), random_past(in_span), random_past(in_span)
    mixed = Past(*(torch.cat([a[:, :in_span], b[:, in_span:]], 1) for a, b in zip(past, other, strict=True)))
    for first, second in zip(
        shipped.temporal(*present, past, SHAPE), shipped.temporal(*present, mixed, SHAPE), strict=True
    ):
        torch.testing.assert_close(first, second)


@pytest.mark.parametrize("field", ["encodings", "queries"])
def test_the_shipped_temporal_layers_read_the_past(shipped, field):
    present, past = random_present(), random_past(3)
    changed = past._replace(**{field: getattr(random_past(3), field)})
    difference = shipped.temporal(*present, past, SHAPE).queries - shipped.temporal(*present, changed, SHAPE).queries
    assert difference.abs().max() > 1e-4


def test_a_shortened_past_as_in_training_equals_a_masked_one(shipped):
    present, past = random_present(), random_past(2)
    short = Past(*(each[:, :2] for each in past))
    torch.testing.assert_close(shipped.temporal(*present, short, SHAPE), shipped.temporal(*present, past, SHAPE))


@pytest.mark.parametrize(("preset", "blocks"), [("paper", 6), ("paper-r101", 23)])
def test_paper_presets_have_the_published_depths(preset, blocks):
    network = DSDDN(preset, ["a", "b"])
    assert len(network.backbone.resnet.layer3) == blocks
    assert [len(part) for part in (network.dte.layers, network.cate.attend, network.dtd.layers)] == [3, 3, 3]
    assert network.own_state().keys() == network.state_dict().keys()


def test_a_window_samples_the_pixels_that_it_names():
    pixel_centres = 4 * torch.arange(40.0) + 0.5  # of a stride-4 map's cells
    features = torch.stack(torch.meshgrid(pixel_centres, pixel_centres, indexing="xy"), -1)
    crop = crop_windows(features, torch.tensor([[20.0, 50.0, 32.0, 16.0]]), side=16, stride=4)[0]
    torch.testing.assert_close(crop[0, :, 0], 20 + 2 * (torch.arange(16) + 0.5))
    torch.testing.assert_close(crop[:, 0, 1], 50 + (torch.arange(16) + 0.5))


def test_shipped_weights_are_small_and_credit_their_data():
    assert SHIPPED.stat().st_size < 6e6
    assert "COCO" in load_dsddn(None, None).credits[SHIPPED.name][0]
