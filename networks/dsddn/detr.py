"""The edge preset's warm start: DETR's public weights, from the Hugging Face hub."""

import json

from networks.dsddn.model import DSDDN
from networks.hub import IMAGENET_TERMS, download, public_weights

REPOSITORY = "facebook/detr-resnet-50"
TRAINING_DATA = f"{IMAGENET_TERMS}, then COCO 2017; the weights are released under Apache-2.0"
_RENAMES = {
    "model.backbone.conv_encoder.model.": "backbone.resnet.",
    "model.input_projection.": "backbone.projections.3.",
    "model.encoder.layers.": "dfete.dense.",
    "model.decoder.layers.": "std.layers.",
    "model.decoder.layernorm.": "std.norm.",
    "model.query_position_embeddings.weight": "std.positions",
    "class_labels_classifier.": "std.classify.",
    "bbox_predictor.": "std.locate.",
}
# DETR has an output for each id up to 90, but these name nothing that COCO annotates.
_UNUSED_IDS = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
COCO_IDS = [number for number in range(91) if number not in _UNUSED_IDS]


def class_names() -> list[str]:
    names = json.loads(download(REPOSITORY, "config.json").read_bytes())["id2label"]
    return [names[str(number)] for number in COCO_IDS]


def untrained_edge() -> DSDDN:
    """The edge preset at step 0, where its classes and boxes are DETR's."""
    network = DSDDN("edge", class_names())
    state = {
        ours + key.removeprefix(theirs): tensor
        for key, tensor in public_weights(REPOSITORY).items()
        for theirs, ours in _RENAMES.items()
        if key.startswith(theirs)
    }
    for key in ("std.classify.weight", "std.classify.bias"):
        state[key] = state[key][[*COCO_IDS, -1]]
    network.load_state_dict(network.own_state() | state)
    return network.eval()
