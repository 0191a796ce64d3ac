"""Times the CUDA kernel beside PyTorch's grid_sample form, eager and compiled. Needs a GPU, and no TensorRT.

Run it from a checkout as `python -m benchmarks.kernel`.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.table import format_table
from networks.deformable import Shape, sample_levels
from plugins.kernel import Problem, kernel_for

REPEATS = 50


class Case(NamedTuple):
    queries: int
    heads: int
    points: int
    shapes: list[Shape]
    levels_in_span: int


_DEFORMABLE_DETR = [(100, 167), (50, 84), (25, 42), (13, 21)]  # an 800 x 1333 image
CASES = {
    "DSDDN edge DTE, span 3": Case(240, 4, 2, [(12, 20)] * 11, 4),
    "DSDDN paper DTE, span 3": Case(240, 8, 4, [(12, 20)] * 11, 4),
    "DSDDN paper DTE, span 10": Case(240, 8, 4, [(12, 20)] * 11, 11),
    "Deformable DETR encoder": Case(22223, 8, 4, _DEFORMABLE_DETR, 4),
    "Deformable DETR decoder": Case(300, 8, 4, _DEFORMABLE_DETR, 4),
}


def random_inputs(case: Case, device: str, batch: int = 1, depth: int = 32) -> tuple[Tensor, Tensor, Tensor]:
    """Value, locations and weights in FP32. Some points lie beyond the edges."""
    generator = torch.Generator().manual_seed(0)
    layout = (batch, case.queries, case.heads, len(case.shapes), case.points)
    value = torch.randn(
        batch, sum(rows * columns for rows, columns in case.shapes), case.heads, depth, generator=generator
    )
    locations = torch.rand(*layout, 2, generator=generator) * 1.2 - 0.1
    logits = torch.randn(layout, generator=generator)
    logits[:, :, :, case.levels_in_span :] = -torch.inf
    return value.to(device), locations.to(device), logits.flatten(3).softmax(-1).view(layout).to(device)


def fused(value: Tensor, locations: Tensor, weights: Tensor, shapes: Sequence[Shape]) -> Tensor:
    """`sample_levels` through our kernel, on contiguous CUDA tensors."""
    sides = [side for shape in shapes for side in shape]
    problem = Problem.of(value.shape, weights.shape, sides, value.dtype == torch.float16)
    output = value.new_empty(problem.batch, problem.queries, problem.heads * problem.depth)
    addresses = (tensor.data_ptr() for tensor in (value, locations, weights, output))
    kernel_for(problem).launch(*addresses, stream=torch.cuda.current_stream().cuda_stream)  # type: ignore[misc]
    return output


def _microseconds(function: Callable[[], Tensor]) -> float:
    """GPU time a call, replayed from a CUDA graph so that Python's own cost is in no figure."""
    for _ in range(3):
        function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(REPEATS):
            function()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return 1e3 * start.elapsed_time(end) / REPEATS


@torch.no_grad()
def _time_case(name: str, case: Case, dtype: torch.dtype) -> dict[str, object]:
    value, locations, weights = random_inputs(case, "cuda")
    ours = partial(fused, value.to(dtype), locations, weights, case.shapes)
    error = (ours().float() - sample_levels(value, locations, weights, case.shapes)).abs().max()
    # PyTorch is given only the levels in the span, as anyone writing it that way would do.
    shapes = case.shapes[: case.levels_in_span]
    cells = sum(rows * columns for rows, columns in shapes)
    trimmed = (value[:, :cells], locations[:, :, :, : len(shapes)], weights[:, :, :, : len(shapes)])
    arguments = (*(tensor.to(dtype).contiguous() for tensor in trimmed), shapes)
    torch.compiler.reset()
    forms: list[Callable[..., Tensor]] = [sample_levels, torch.compile(sample_levels, dynamic=False)]
    kernel, (eager, compiled) = _microseconds(ours), (_microseconds(partial(form, *arguments)) for form in forms)
    return {
        "shape": name,
        "type": str(dtype).removeprefix("torch."),
        "kernel us": f"{kernel:.1f}",
        "eager us": f"{eager:.1f}",
        "compiled us": f"{compiled:.1f}",
        "vs the faster": f"{min(eager, compiled) / kernel:.1f}x",
        "max error": f"{error:.1e}",
    }


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU, so the kernel cannot be timed here.")
    print(torch.cuda.get_device_name())
    print(
        format_table([_time_case(*item, dtype) for item in CASES.items() for dtype in (torch.float32, torch.float16)])
    )
