"""The errors that a user can cause. Each message names the cause and the remedy."""


class EdgetrackError(Exception):
    """Base class. Any other exception that escapes edgetrack is a bug in it."""


class InputError(EdgetrackError):
    """A frame, option, video, dataset or checkpoint that cannot be used."""


class BundleError(EdgetrackError):
    """A bundle that is missing, damaged or too new."""


class BackendError(EdgetrackError):
    """A backend or precision that cannot run here, or that computes wrong results."""


class ExportError(EdgetrackError):
    """An export that would have given a wrong bundle."""
