"""The one training loop: AdamW under a warm-up and cosine schedule."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import torch
from torch import Tensor, nn
from tqdm import trange

from runtime.errors import InputError

logger = logging.getLogger("edgetrack")
REPORT_EVERY = 200
WEIGHT_DECAY = 0.05


def fit(
    rates: Sequence[tuple[Sequence[nn.Parameter], float]],
    losses: Callable[[], Mapping[str, Tensor]],
    steps: int,
    save: Callable[[], None],
) -> list[float]:
    """Minimises the sum of `losses()` over parameter groups with their own peak rates. Returns each step's total."""
    groups = [
        {"params": [each for each in parameters if (each.ndim > 1) == decayed], "lr": rate, "weight_decay": decay}
        for parameters, rate in rates
        for decayed, decay in ((True, WEIGHT_DECAY), (False, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    warm_up = max(1, steps // 40)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / warm_up) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    totals, recent = [], defaultdict(list)
    for step in trange(1, steps + 1, desc="training", disable=None):
        terms = losses()
        total = torch.stack(list(terms.values())).sum()
        if not total.isfinite():
            raise InputError(f"The loss is not finite at step {step}. The last checkpoint is intact; check the data.")
        optimizer.zero_grad()
        total.backward()
        nn.utils.clip_grad_norm_([each for parameters, _ in rates for each in parameters], 2.0, foreach=True)
        optimizer.step()
        schedule.step()
        totals.append(total.item())
        for name, term in terms.items():
            recent[name].append(term.item())
        if step % REPORT_EVERY == 0 or step == steps:
            logger.info("step %d: %s", step, ", ".join(f"{name} {fmean(each):.4f}" for name, each in recent.items()))
            recent.clear()
            save()
    return totals
