"""`edgetrack train`: any model and preset, on one or many processes."""

import argparse
import json
from dataclasses import asdict, fields, replace
from pathlib import Path

import torch

from networks.box_loading import FAMILIES
from networks.checkpoint import WEIGHTS, save_checkpoint
from runtime.arguments import parse_size
from runtime.errors import InputError
from runtime.options import check_number
from runtime.outputs.paths import check_outputs
from training.box import job as box
from training.dsddn import job as dsddn
from training.job import Job, Request
from training.loop import Run, fit
from training.processes import has_bfloat, join_team

FINE_TUNING = 0.3  # of the edge recipes' rates, when they go on from trained weights
_LEAST = {"steps": 1, "batch": 1, "passes": 1, "seed": 0, "workers": 0, "save_every": 1, "views": 1, "frames": 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", choices=["dsddn", *FAMILIES], required=True)
    add("--preset", help="edge (the default) or paper")
    add("--data", type=Path, nargs="+", action="extend", required=True, metavar="PATH",
        help="COCO or YouTube-VIS files, or folders in the layout of DAVIS or GOT-10k")  # fmt: skip
    add("--out", type=Path, required=True, metavar="FILE.safetensors", help="an unfinished run there is resumed")
    add("--part", default="all", help="dsddn's gate, or the filter or the box head of trdimp's edge preset")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--checkpoint", type=Path, metavar="FILE", help="the weights to go on from (default for edge: the shipped)")
    start("--scratch", action="store_true", help="start from public weights alone, as paper presets do")
    add("--credit", action="append", default=[], metavar="TEXT", help="the data and its terms, kept with the weights")

    add = parser.add_argument_group("the run (defaults are the preset's recipe)").add_argument
    add("--steps", type=int)
    add("--batch", type=int, help="samples in one pass")
    add("--passes", type=int, help="passes in one step, shared among torchrun's processes")
    add("--rate-factor", type=float, help=f"times every learning rate (default: 1, or {FINE_TUNING} to fine-tune edge)")
    add("--seed", type=int, default=0)
    add(
        "--mixed-precision", action=argparse.BooleanOptionalAction, help="bfloat16 (default: where the hardware has it)"
    )
    add("--workers", type=int, default=0, help="processes that prepare batches; worth having with a GPU")
    add("--save-every", type=int, default=Run.save_every, metavar="STEPS", help="default: %(default)s")

    add = parser.add_argument_group("dsddn").add_argument
    add("--partial", type=Path, nargs="+", default=[], metavar="PATH", help="data that leaves objects unannotated")
    add("--size", type=parse_size, metavar="WIDTHxHEIGHT", help="of training views (default: 480x320; paper: 640x360)")
    add("--views", type=int, default=2, help="edge: clips of each still or 4 frames (default: %(default)s)")
    add("--cache", type=Path, default=Path("runs/cache"), help="edge: for features, 3 MB a clip (default: %(default)s)")
    add("--train-classes", action="store_true", help="edge: train the class head even if the classes stay the same")
    add("--teacher", type=Path, metavar="BUNDLE", help="gate: the exported network, whose masks are the targets")
    add("--frames", type=int, default=90, help="gate: taken from the middle of each clip (default: %(default)s)")


def _check(arguments: argparse.Namespace) -> None:
    for name, least in _LEAST.items():
        if (value := getattr(arguments, name)) is not None:
            check_number(f"--{name.replace('_', '-')}", value, least, 10**9, whole=True)
    if arguments.rate_factor is not None:
        check_number("--rate-factor", arguments.rate_factor, 1e-6, 1e6)
    if arguments.out.suffix != ".safetensors":
        raise InputError(f"--out must end in .safetensors, not {arguments.out.name!r}.")
    check_outputs([arguments.out], [WEIGHTS, *filter(None, [arguments.checkpoint])])


def _save(path: Path, job: Job) -> None:
    tensors = {key: value.detach().cpu() for key, value in job.weights().items()}
    if (job.description.preset or "").startswith("edge"):
        # A norm's variances can pass FP16's range. DETR's classifier stays exact, so its INT8 ranges still apply.
        tensors |= {key: each.half() for key, each in tensors.items() if each.ndim > 1 and not key.startswith("std.")}
    save_checkpoint(path, tensors, job.description)


def main(arguments: argparse.Namespace) -> None:
    _check(arguments)
    request = Request(**{each.name: getattr(arguments, each.name) for each in fields(Request)})
    with join_team() as team:
        torch.manual_seed(request.seed)
        with team.in_turn():
            job = dsddn.prepare(request, team.device) if request.model == "dsddn" else box.prepare(request)
        recipe = job.objective.recipe
        passes = arguments.passes or team.size * -(-recipe.passes // team.size)
        steps, batch = arguments.steps or recipe.steps, arguments.batch or recipe.batch
        job.objective.recipe = replace(recipe, steps=steps, batch=batch, passes=passes)
        fine_tunes = not request.starts_afresh and job.description.preset == "edge" and request.part != "gate"
        rate_factor = arguments.rate_factor or (FINE_TUNING if fine_tunes else 1.0)
        mixed = arguments.mixed_precision
        mixed = has_bfloat(team.device) if mixed is None else mixed
        settings = asdict(request) | {"steps": steps, "batch": batch, "passes": passes, "samples": job.samples}
        settings = json.loads(
            json.dumps(settings | {"rate-factor": rate_factor, "mixed-precision": mixed}, default=str)
        )
        run = Run(
            arguments.out, request.seed, team, mixed, arguments.workers, rate_factor, arguments.save_every, settings
        )
        fit(job.objective, run, lambda: _save(arguments.out, job))
        if team.leads:
            print(f"Wrote {arguments.out}, and its loss curves beside it.")
