"""What machine this is."""

import os
import platform
import re
from contextlib import closing
from pathlib import Path

from runtime.backends.tensorrt import libraries
from runtime.backends.tensorrt.device import Device
from runtime.errors import BackendError


def read_text(path: Path) -> str:
    """A system file's text, or nothing where this system has no such file."""
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def jetson_board(root: Path = Path("/")) -> str | None:
    """Such as "NVIDIA Jetson Orin Nano Developer Kit, L4T 36.4.3"; None on any other machine."""
    release = re.search(r"R(\d+).*?REVISION: ([\d.]+)", read_text(root / "etc/nv_tegra_release"))
    if not release:
        return None
    return f"{read_text(root / 'proc/device-tree/model') or 'Jetson'}, L4T {release[1]}.{release[2]}"


def _gpu() -> str | None:
    if not libraries.gpu_present():
        return None
    try:
        with closing(Device()) as device:
            return f"{device.name} ({device.architecture})"
    except BackendError:
        return "present, but cuda-bindings cannot reach it"


def describe_hardware() -> dict[str, str | None]:
    cpu_info = read_text(Path("/proc/cpuinfo"))
    model = re.search(r"model name\s*: (.*)", cpu_info)
    features = [
        flag
        for flag in ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "asimddp")
        if flag in cpu_info.split()
    ]
    details = ", ".join([f"{os.cpu_count()} cores", *features])
    return {
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "cpu": f"{model[1] if model else platform.processor() or 'unknown'} ({details})",
        "gpu": _gpu(),
        "jetson": jetson_board(),
    }
