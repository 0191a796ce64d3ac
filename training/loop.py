"""The one training loop.

Each pass is drawn from the seed, its step and its number alone. So a resumed run goes on exactly, and the gradients do
not depend on how many processes share the passes.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from tqdm import trange

from runtime.errors import EdgetrackError, InputError
from training.curves import write_curves
from training.processes import Team
from training.recipe import Batch, Objective
from training.state import History, load_state, save_state

logger = logging.getLogger("edgetrack")


@dataclass(frozen=True)
class Run:
    out: Path
    seed: int = 0
    team: Team = field(default_factory=Team)
    mixed_precision: bool = False
    workers: int = 0
    rate_factor: float = 1.0
    save_every: int = 100
    settings: dict[str, Any] = field(default_factory=dict)  # a run resumes only under the same ones

    @property
    def state_file(self) -> Path:
        return self.out.with_suffix(".resume")


class _Passes(Dataset[tuple[int, Batch] | EdgetrackError]):
    def __init__(self, objective: Objective, seed: int) -> None:
        self._objective, self._seed = objective, seed

    def __getitem__(self, number: int) -> tuple[int, Batch] | EdgetrackError:
        """A seed for PyTorch, and the batch. An error is returned, as a worker would bury it in a traceback."""
        rng = np.random.default_rng([self._seed, number])
        try:
            return int(rng.integers(1 << 62)), self._objective.draw(rng, self._objective.recipe.batch)
        except EdgetrackError as error:
            return error


def _optimiser(objective: Objective, rate_factor: float) -> torch.optim.Optimizer:
    """Freezes all that has no rate. Gains and biases do not decay."""
    objective.requires_grad_(False)
    groups = []
    for parts, rate in objective.rates():
        parameters = [each.requires_grad_() for part in parts if part for each in part.parameters()]
        for decayed in (True, False):
            chosen = [each for each in parameters if (each.ndim > 1) == decayed]
            decay = decayed * objective.recipe.weight_decay
            groups.append({"params": chosen, "lr": rate, "peak": rate * rate_factor, "weight_decay": decay})
    if objective.recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9)
    return torch.optim.AdamW(groups, fused=True)


def _backward(model: nn.Module, drawn: tuple[int, Batch] | EdgetrackError, run: Run, share: float) -> dict[str, float]:
    if isinstance(drawn, EdgetrackError):
        raise drawn
    seed, batch = drawn
    torch.manual_seed(seed)
    device = torch.device(run.team.device)
    with torch.autocast(device.type, torch.bfloat16, run.mixed_precision):
        terms = model({name: tensor.to(device) for name, tensor in batch.items()})
    (share * torch.stack(list(terms.values())).sum()).backward()
    return {name: term.item() for name, term in terms.items()}


def fit(objective: Objective, run: Run, save: Callable[[], None]) -> History:
    """Trains, or resumes if `run.out` has an unfinished run. `save` writes the weights."""
    recipe, team = objective.recipe, run.team
    if recipe.passes % team.size:
        raise InputError(f"{recipe.passes} passes cannot be shared among {team.size} processes. Set --passes.")
    objective.to(team.device).train()
    optimiser = _optimiser(objective, run.rate_factor)
    trained = [each for each in objective.parameters() if each.requires_grad]
    history = load_state(run.state_file, objective, optimiser, run.settings) if run.state_file.exists() else []
    if done := int(history[-1]["step"]) if history else 0:
        logger.info("Resuming after step %d of %d.", done, recipe.steps)
    model = nn.parallel.DistributedDataParallel(objective, find_unused_parameters=True) if team.size > 1 else objective
    numbers = range(done * recipe.passes + team.rank, recipe.steps * recipe.passes, team.size)
    passes = iter(
        DataLoader(_Passes(objective, run.seed), None, sampler=numbers, num_workers=run.workers, collate_fn=_same)
    )
    own_passes, recent = recipe.passes // team.size, defaultdict(list)

    for step in trange(
        done, recipe.steps, desc="training", initial=done, total=recipe.steps, disable=not team.leads or None
    ):
        optimiser.zero_grad()
        for remaining in reversed(range(own_passes)):
            with (
                model.no_sync()
                if remaining and isinstance(model, nn.parallel.DistributedDataParallel)
                else nullcontext()
            ):
                for name, value in _backward(model, next(passes), run, 1 / own_passes).items():
                    recent[name].append(value)
        if not nn.utils.clip_grad_norm_(trained, recipe.clip, foreach=True).isfinite():
            raise InputError(f"The loss is not finite at step {step + 1}. Check the data, or lower --rate-factor.")
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * recipe.schedule(step / recipe.steps)
        optimiser.step()
        if (step + 1) % run.save_every == 0 or step + 1 == recipe.steps:
            means = {name: round(fmean(values), 6) for name, values in recent.items()}
            history.append({"step": step + 1} | means)
            recent.clear()
            if team.leads:
                save()
                write_curves(run.out, history)
                save_state(run.state_file, objective, optimiser, run.settings, history)
                logger.info("step %d: %s", step + 1, ", ".join(f"{name} {mean:.4f}" for name, mean in means.items()))
    if team.leads:
        run.state_file.unlink(missing_ok=True)
    objective.eval()
    return history


def _same(drawn: Any) -> Any:
    return drawn
