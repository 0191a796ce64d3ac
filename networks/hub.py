"""Public weights from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from runtime.errors import InputError

IMAGENET_TERMS = "ImageNet (non-commercial research terms)"
LONGEST_WAIT = 86_400  # seconds

# Behind a mirror these are often set to years, and httpcore2 2.19 cannot connect with a timeout of over 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_WAIT)


def download(repository: str, name: str) -> Path:
    try:
        return Path(hf_hub_download(repository, name))
    except OSError as error:
        raise InputError(
            f"Cannot get {repository} from the Hugging Face hub ({error}). Connect once, or point HF_HOME at a copy."
        ) from error


def public_weights(repository: str) -> dict[str, Tensor]:
    return load_file(download(repository, "model.safetensors"))
