"""The errors that a user can cause. Each message names the cause and the remedy."""

import re

_SECRETS = re.compile(
    r"(:/+[^\s:/@]*:)\S*(?=@)|((?:pass(?:word|wd|phrase)?|pwd|user-pw|token|secret|key)=)(?:\"[^\"]*\"|[^\s&]+)", re.I
)


def hide_passwords(text: str) -> str:
    """Those in URLs, whether before the host or as a parameter, and in GStreamer pipelines."""
    return _SECRETS.sub(r"\1\2***", text)


class EdgetrackError(Exception):
    """Base class. Any other exception that escapes edgetrack is a bug in it."""

    def __init__(self, message: str) -> None:
        super().__init__(hide_passwords(message))


class InputError(EdgetrackError):
    """A frame, option, video, dataset or checkpoint that cannot be used."""


class StreamError(InputError):
    """A live source that cannot be reached, or a video that breaks off before its end."""


class BundleError(EdgetrackError):
    """A bundle that is missing, damaged or too new."""


class BackendError(EdgetrackError):
    """A backend or precision that cannot run here, or that computes wrong results."""


class ExportError(EdgetrackError):
    """An export that would have given a wrong bundle."""
