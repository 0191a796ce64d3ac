"""Checkpoint files: safetensors with a description, or a plain PyTorch state dict."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from networks.pickled import load_inert
from runtime.atomic import write_atomically
from runtime.errors import InputError

FORMAT_VERSION = 1
WEIGHTS = Path(__file__).parent / "weights"
_KEYS_NAMED = 8
Network = TypeVar("Network")


@dataclass(frozen=True)
class Loaded(Generic[Network]):
    network: Network
    credits: dict[str, list[str]]  # each weight file to its training data and that data's terms; empty if random


@dataclass(frozen=True)
class Description:
    """What a checkpoint says of itself. A plain state dict says nothing."""

    model: str | None = None
    preset: str | None = None
    classes: list[str] | None = None
    training_data: list[str] = field(default_factory=list)


def save_checkpoint(path: Path, tensors: Mapping[str, Tensor], description: Description) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, **asdict(description)})
    write_atomically(path, save({key: value.contiguous() for key, value in tensors.items()}, {"edgetrack": header}))


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], Description]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint file at {path}.")
    tensors, description = _read_safetensors(path) if path.suffix.lower() == ".safetensors" else _read_torch(path)
    if broken := [key for key, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise InputError(f"{path} holds NaN or infinity in {_some(broken)}. Use an earlier checkpoint.")
    return tensors, description


def _read_safetensors(path: Path) -> tuple[dict[str, Tensor], Description]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("edgetrack", "{}"))
            if (version := header.pop("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has checkpoint format {version}, which is newer than this edgetrack. Upgrade."
                )
            return {key: file.get_tensor(key) for key in file.keys()}, Description(**header)  # noqa: SIM118
    except (SafetensorError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from error


def _read_torch(path: Path) -> tuple[dict[str, Tensor], Description]:
    try:
        content = load_inert(path)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is damaged, or holds pickled objects, which edgetrack never runs. Save the state dict alone."
        ) from error
    if isinstance(content, dict):
        content = next((content[key] for key in ("state_dict", "model", "net") if key in content), content)
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(
            f"{path} is not a state dict: it holds other things or pickled objects, which edgetrack never runs. "
            "Save it with torch.save(network.state_dict(), path)."
        )
    return {str(key).removeprefix("module."): value for key, value in content.items()}, Description()


def _some(keys: list[str]) -> str:
    rest = f" and {len(keys) - _KEYS_NAMED} more" if len(keys) > _KEYS_NAMED else ""
    return ", ".join(keys[:_KEYS_NAMED]) + rest


def load_tensors(network: nn.Module, tensors: Mapping[str, Tensor], required: Mapping[str, Tensor], path: Path) -> None:
    """Loads `tensors`, which must hold every key of `required` and nothing that the network lacks."""
    state = network.state_dict()
    faults = {
        "missing": [key for key in required if key not in tensors],
        "unexpected": [key for key in tensors if key not in state],
        "wrong shape": [
            f"{key} is {list(tensor.shape)}, not {list(state[key].shape)}"
            for key, tensor in tensors.items()
            if key in state and tensor.shape != state[key].shape
        ],
    }
    if report := "".join(f"\n  {fault}: {_some(keys)}" for fault, keys in faults.items() if keys):
        raise InputError(f"{path} does not fit this network. Check --model, --preset and --class-names.{report}")
    network.load_state_dict(tensors, strict=False)
