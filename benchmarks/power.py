"""A Jetson's power mode, and its power draw from the board's INA3221 sensors."""

import re
import shutil
import subprocess
import threading
from pathlib import Path
from statistics import fmean

from runtime.hardware import read_text

_WHOLE_MODULE = "VDD_IN"  # Orin Nano and NX have this total; on AGX boards the rails must be added
_PART_OF_ANOTHER = ("VDDQ_VDD2_1V8AO",)  # memory, which VIN_SYS_5V0 includes
_INTERVAL = 0.05


def power_mode() -> str | None:
    if not shutil.which("nvpmodel"):
        return None
    answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"Power Mode: *(\S+)", answer)
    return found[1] if found else None


class PowerMeter:
    """Samples in a thread while it is entered. Without sensors it does nothing, and `watts` is None."""

    def __init__(self, root: Path = Path("/")) -> None:
        labels = root.glob("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in[123]_label")
        rails = {read_text(path): path for path in labels}
        counted = [name for name in rails if name.startswith(("VDD", "VIN")) and name not in _PART_OF_ANOTHER]
        self._labels = [rails[name] for name in ([_WHOLE_MODULE] if _WHOLE_MODULE in rails else counted)]
        self._samples: list[float] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def _sample(self) -> None:
        while self._labels:
            readings = [
                [read_text(label.with_name(f"{kind}{label.name[2]}_input")) for kind in ("in", "curr")]
                for label in self._labels
            ]
            if all(map(all, readings)):
                self._samples.append(sum(int(millivolts) * int(milliamps) for millivolts, milliamps in readings) / 1e6)
            if self._stop.wait(_INTERVAL):
                return

    def __enter__(self) -> "PowerMeter":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    @property
    def watts(self) -> float | None:
        return fmean(self._samples) if self._samples else None
