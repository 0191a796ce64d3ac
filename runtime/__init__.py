"""What a robot embeds. Needs NumPy, OpenCV and a backend, and never PyTorch."""

from runtime.errors import BackendError, BundleError, EdgetrackError, InputError, StreamError
from runtime.result import Result
from runtime.sources.opening import open_live, open_source
from runtime.tracker import Tracker, TrackerInfo

__all__ = [
    "BackendError",
    "BundleError",
    "EdgetrackError",
    "InputError",
    "Result",
    "StreamError",
    "Tracker",
    "TrackerInfo",
    "open_live",
    "open_source",
]
