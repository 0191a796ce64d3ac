"""The names in the authors' checkpoint, `trdimp_net.pth.tar`."""

from collections.abc import Mapping

from torch import Tensor

_ATTENTION = "classifier.transformer.{}.layers.0.{}_attn.head.0.WK."
_OPTIMISER = "classifier.filter_optimizer."
_TABLES = {
    f"{_OPTIMISER}label_map_predictor.weight": "optimiser.label",
    f"{_OPTIMISER}target_mask_predictor.0.weight": "optimiser.mask",
    f"{_OPTIMISER}spatial_weight_predictor.weight": "optimiser.weight",
}
_PREFIXES = {
    "feature_extractor.": "trunk.",
    "classifier.feature_extractor.0.": "head.coarse.",
    "classifier.filter_initializer.": "initialiser.",
    _OPTIMISER: "optimiser.",
    _ATTENTION.format("encoder", "self"): "transformer.self_key.",
    _ATTENTION.format("decoder", "cross"): "transformer.cross_key.",
    "bb_regressor.": "box_head.",
}


def _is_unused(key: str) -> bool:
    """The decoder's self-attention is the encoder's, stored twice. The others never run."""
    unused = ("feature_extractor.layer4.", "feature_extractor.fc.", _ATTENTION.format("decoder", "self"))
    return key.startswith(unused) or ".WV." in key or key.endswith("num_batches_tracked")


def is_published(tensors: Mapping[str, Tensor]) -> bool:
    return any(key.startswith("classifier.") for key in tensors)


def from_published(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A key that is not known keeps its name, so that loading reports it."""
    state = {}
    for key, tensor in tensors.items():
        if key in _TABLES:
            state[_TABLES[key]] = tensor.flatten()
        elif not _is_unused(key):
            theirs = next((prefix for prefix in _PREFIXES if key.startswith(prefix)), "")
            state[_PREFIXES.get(theirs, "") + key.removeprefix(theirs)] = tensor
    return state
