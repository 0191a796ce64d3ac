"""The edge preset's warm start: DETR's public weights, from the Hugging Face hub."""

import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from networks.dsddn.model import DETR_PARTS, DSDDN
from runtime.errors import InputError

REPOSITORY = "facebook/detr-resnet-50"
TRAINING_DATA = "ImageNet (non-commercial research terms), then COCO 2017; the weights are released under Apache-2.0"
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


def _download(name: str) -> Path:
    try:
        return Path(hf_hub_download(REPOSITORY, name))
    except OSError as error:
        raise InputError(
            f"Cannot get {REPOSITORY} from the Hugging Face hub ({error}). Connect once, or point HF_HOME at a copy."
        ) from error


def class_names() -> list[str]:
    names = json.loads(_download("config.json").read_bytes())["id2label"]
    return [names[str(number)] for number in COCO_IDS]


def untrained_edge() -> DSDDN:
    """The edge preset at step 0, where its classes and boxes are DETR's."""
    network = DSDDN("edge", class_names())
    state = {
        ours + key.removeprefix(theirs): tensor
        for key, tensor in load_file(_download("model.safetensors")).items()
        for theirs, ours in _RENAMES.items()
        if key.startswith(theirs)
    }
    for key in ("std.classify.weight", "std.classify.bias"):
        state[key] = state[key][[*COCO_IDS, -1]]
    network.load_state_dict(network.own_state() | state)
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(not name.startswith(DETR_PARTS))
    return network.eval()
