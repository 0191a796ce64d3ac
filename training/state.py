"""All that an interrupted run needs in order to go on exactly as it would have."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from runtime.atomic import write_atomically
from runtime.errors import InputError

FORMAT_VERSION = 1
History = list[dict[str, float]]  # the step, and each term's mean since the row before


def save_state(
    path: Path, objective: nn.Module, optimiser: torch.optim.Optimizer, settings: dict[str, Any], history: History
) -> None:
    changing = {name: value for name, value in objective.named_parameters() if value.requires_grad}
    tensors = {f"model/{name}": value for name, value in (changing | dict(objective.named_buffers())).items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    header = json.dumps({"format_version": FORMAT_VERSION, "settings": settings, "history": history})
    copies = {key: value.detach().cpu().clone(memory_format=torch.contiguous_format) for key, value in tensors.items()}
    write_atomically(path, save(copies, {"edgetrack": header}))


def load_state(path: Path, objective: nn.Module, optimiser: torch.optim.Optimizer, settings: dict[str, Any]) -> History:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["edgetrack"])
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/")
                groups[group][name] = file.get_tensor(key)
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {header['format_version']}, which is newer than this edgetrack. Upgrade."
            )
        changed = [name for name, value in settings.items() if header["settings"].get(name) != value]
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to start the run again.") from error
    if changed:
        raise InputError(
            f"{path} is of an unfinished run that differs in {', '.join(changed)}. "
            "Repeat that run's command to resume it, choose another --out, or delete the file."
        )
    objective.load_state_dict(groups.pop("model"), strict=False)
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    moments = {
        # In each parameter's own memory layout, which fused optimisers take for granted.
        int(index): {
            name: torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
            for name, value in stored.items()
        }
        for index, stored in groups.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return header["history"]
