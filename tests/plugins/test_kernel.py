import ctypes
import re
import subprocess

import numpy as np
import pytest
import torch
from cuda.bindings import driver

from benchmarks.kernel import CASES, Case, fused, random_inputs
from networks.deformable import sample_levels
from plugins.kernel import Kernel, Problem, compile_kernel
from tests.support.fake_cuda import OK, FakeCuda


def problem_of(value, weights, shapes):
    return Problem.of(value.shape, weights.shape, np.ravel(shapes), value.dtype == torch.float16)


@pytest.fixture
def on_host(tmp_path):
    """The kernel's own source, built by the host's compiler."""

    def run(value, locations, weights, shapes):
        problem, library = problem_of(value, weights, shapes), tmp_path / f"{len(list(tmp_path.iterdir()))}.so"
        compiler = ["g++", "-x", "c++", "-std=c++17", "-O1", "-shared", "-fPIC", "-o", library, "-"]
        subprocess.run(compiler, input=problem.source(), text=True, check=True)
        output = value.new_full((problem.batch, problem.queries, problem.heads * problem.depth), torch.nan)
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (value, locations, weights, output)]
        ctypes.CDLL(str(library)).deformable_attention(*pointers, problem.threads)
        return output

    return run


def edge_case(seed, device="cpu"):
    """A random shape, with a third of the coordinates exactly on an edge, on a cell's centre, or far outside."""
    random = np.random.default_rng(seed)
    shapes = [tuple(random.integers(1, 14, 2).tolist()) for _ in range(random.integers(1, 6))]
    queries, heads, points, batch = random.integers(1, [30, 5, 5, 4]).tolist()
    case = Case(queries, heads, points, shapes, len(shapes))
    value, locations, weights = random_inputs(case, device, batch, depth=[32, 1, 6, 8, 20, 64][seed % 6])
    special = [0, 1, -7, 9, *(offset / side for side in shapes[0] for offset in (-0.5, 0.5, side - 0.5, side + 0.5))]
    chosen = torch.from_numpy(random.choice(special, locations.shape)).to(locations)
    return (
        value,
        chosen.where(torch.from_numpy(random.random(locations.shape) < 0.33).to(device), locations),
        weights,
        shapes,
    )


@pytest.mark.parametrize("seed", range(12))
def test_fp32_matches_pytorch(on_host, seed):
    inputs = edge_case(seed)
    torch.testing.assert_close(on_host(*inputs), sample_levels(*inputs), atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_fp16_sums_in_fp32_and_rounds_once(on_host, seed):
    value, *rest = edge_case(seed)
    expected = sample_levels(value.half().float(), *rest)
    torch.testing.assert_close(on_host(value.half(), *rest).float(), expected, atol=1e-5, rtol=2**-11)


def test_frames_outside_the_span_are_never_read(on_host):
    case = CASES["DSDDN edge DTE, span 3"]
    value, locations, weights = random_inputs(case, "cpu")
    expected = sample_levels(value, locations, weights, case.shapes)
    value[:, case.levels_in_span * 240 :] = torch.nan
    torch.testing.assert_close(on_host(value, locations, weights, case.shapes), expected, atol=1e-5, rtol=0)


def test_wild_locations_read_nothing(on_host):
    value, locations, weights, shapes = edge_case(0)
    locations.view(-1)[:] = torch.tensor([torch.nan, torch.inf, -1e30])[torch.arange(locations.numel()) % 3]
    assert not on_host(value, locations, weights, shapes).any()


def test_shapes_that_disagree_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Problem.of((1, 240, 4, 32), (1, 100, 4, 1, 4), (12, 21), half=False)


@pytest.mark.parametrize("target", ["sm_87", "sm_89", "sm_90"])
@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("name", ["DSDDN edge DTE, span 3", "DSDDN paper DTE, span 10", "Deformable DETR encoder"])
def test_compiles_without_spills(target, half, name):
    case = CASES[name]
    problem = Problem(half, 1, case.queries, case.heads, 32, case.points, tuple(np.ravel(case.shapes).tolist()))
    cubin, log = compile_kernel(problem, target)
    assert cubin.startswith(b"\x7fELF")
    assert re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", log) == ["0", "0", "0"]


def test_a_launch_covers_every_output_on_the_callers_stream(monkeypatch):
    FakeCuda().install(monkeypatch)
    launches = []
    monkeypatch.setattr(driver, "cuLibraryLoadData", lambda *_: (OK, driver.CUlibrary(5)))
    monkeypatch.setattr(driver, "cuLibraryGetKernel", lambda *_: (OK, driver.CUkernel(6)))
    monkeypatch.setattr(driver, "cuLaunchKernel", lambda *arguments: launches.append(arguments) or (OK,))
    kernel = Kernel(Problem(True, 1, 100, 4, 32, 4, (12, 20)))
    kernel.launch(256, 512, 768, 1024, stream=77)
    function, *sizes, stream, (values, _), _ = launches[0]
    assert (int(function), sizes, stream) == (6, [13, 1, 1, 128, 1, 1, 0], 77)
    assert values == (256, 512, 768, 1024, 1600)
    with pytest.raises(ValueError, match="aligned"):
        kernel.launch(258, 512, 768, 1024, stream=77)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("dtype", "rounding"), [(torch.float32, 0), (torch.float16, 2**-11)])
def test_on_the_gpu(seed, dtype, rounding):
    value, *rest = edge_case(seed, "cuda")
    expected = sample_levels(value.to(dtype).float(), *rest)
    torch.testing.assert_close(fused(value.to(dtype), *rest).float(), expected, atol=1e-5, rtol=rounding)
