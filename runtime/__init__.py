"""What a robot embeds. Needs NumPy, OpenCV and a backend, and never PyTorch."""

from runtime.errors import BackendError, BundleError, EdgetrackError, InputError
from runtime.result import Result
from runtime.tracker import Tracker, TrackerInfo

__all__ = ["BackendError", "BundleError", "EdgetrackError", "InputError", "Result", "Tracker", "TrackerInfo"]
