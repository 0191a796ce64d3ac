"""Compiles the kernel with NVRTC for the GPU at hand, and launches it. Needs no TensorRT."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cuda.bindings import driver, nvrtc

from .cuda_calls import CudaError, architecture, call, first_device

SOURCE = Path(__file__).with_name("deformable_attention.cu")
BLOCK = 128
VECTOR_BYTES = 16


@dataclass(frozen=True)
class Problem:
    half: bool
    batch: int
    queries: int
    heads: int
    depth: int
    points: int
    level_shapes: tuple[int, ...]  # rows and columns of each level in turn

    @classmethod
    def of(cls, value: Sequence[int], weights: Sequence[int], level_shapes: Sequence[int], half: bool) -> "Problem":
        """From the shapes of value [B, cells, heads, depth] and weights [B, queries, heads, levels, points]."""
        batch, cells, heads, depth = value
        problem = cls(half, batch, weights[1], heads, depth, weights[4], tuple(map(int, level_shapes)))
        if problem.cells != cells or tuple(weights[:4]) != (batch, weights[1], heads, len(level_shapes) / 2):
            raise ValueError(
                f"Levels {problem.level_shapes} do not fit value {tuple(value)} and weights {tuple(weights)}."
            )
        if max(math.prod(value), math.prod(weights), problem.threads) >= 2**31 - BLOCK:
            raise ValueError("The kernel indexes with 32 bits, and these tensors are too large for that.")
        return problem

    @property
    def cells(self) -> int:
        return sum(
            rows * columns for rows, columns in zip(self.level_shapes[::2], self.level_shapes[1::2], strict=True)
        )

    @property
    def lanes(self) -> int:
        return math.gcd(self.depth, VECTOR_BYTES // (2 if self.half else 4))

    @property
    def threads(self) -> int:
        return self.batch * self.queries * self.heads * self.depth // self.lanes

    def source(self) -> str:
        constants = {
            "HALF": int(self.half),
            "LANES": self.lanes,
            "QUERIES": self.queries,
            "CELLS": self.cells,
            "HEADS": self.heads,
            "DEPTH": self.depth,
            "LEVELS": len(self.level_shapes) // 2,
            "POINTS": self.points,
            "LEVEL_SHAPES": ", ".join(map(str, self.level_shapes)),
        }
        return "".join(f"#define {name} {value}\n" for name, value in constants.items()) + SOURCE.read_text("utf-8")


def compile_kernel(problem: Problem, target: str) -> tuple[bytes, str]:
    """The cubin for a target such as "sm_87", and the log with its use of registers."""
    program = call(nvrtc.nvrtcCreateProgram, problem.source().encode(), SOURCE.name.encode(), 0, [], [])

    def read(size_of: Any, copy: Any) -> bytes:
        buffer = bytearray(call(size_of, program))
        call(copy, program, buffer)
        return bytes(buffer)

    def log() -> str:
        return read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode().rstrip("\0")

    options = [f"--gpu-architecture={target}".encode(), b"--std=c++17", b"--ptxas-options=--verbose"]
    try:
        call(nvrtc.nvrtcCompileProgram, program, len(options), options)
        return read(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), log()
    except CudaError as error:
        raise CudaError(f"{error} for {target}: {log()}") from error
    finally:
        call(nvrtc.nvrtcDestroyProgram, program)


class Kernel:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._cubin, _ = compile_kernel(problem, architecture(first_device()))  # the driver may read it later
        # A library, unlike a module, belongs to no context, so it outlives any one tracker.
        library = call(driver.cuLibraryLoadData, self._cubin, [], [], 0, [], [], 0)
        self._function = driver.CUfunction(int(call(driver.cuLibraryGetKernel, library, b"deformable_attention")))

    def launch(self, value: int, locations: int, weights: int, output: int, stream: int) -> None:
        """The arguments are device addresses of contiguous tensors. Locations and weights are FP32."""
        if any(address % VECTOR_BYTES for address in (value, locations, output)):
            raise ValueError(f"The kernel's vector loads need tensors aligned to {VECTOR_BYTES} bytes.")
        threads = self._problem.threads
        parameters = ((value, locations, weights, output, threads), (*[ctypes.c_void_p] * 4, ctypes.c_int))
        grid, block = (math.ceil(threads / BLOCK), 1, 1), (BLOCK, 1, 1)
        call(driver.cuLaunchKernel, self._function, *grid, *block, 0, stream, parameters, 0)


@cache
def kernel_for(problem: Problem) -> Kernel:
    return Kernel(problem)
