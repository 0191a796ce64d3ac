"""The `edgetrack` command. Dispatch only: a subcommand's module is imported when it is chosen."""

import argparse
import importlib
import logging
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from runtime.errors import EdgetrackError, hide_passwords

# Name: module, the extra that it needs, and what it does.
COMMANDS = {
    "export": (
        "export.command",
        "export",
        "turn a model into a checked bundle, and build its engines if there is a GPU",
    ),
    "build": ("runtime.build_command", None, "build and check a bundle's TensorRT engines on this machine"),
    "run": ("runtime.run_command", None, "track a video, an image folder, a ROS bag, a camera or a stream"),
    "bench": ("benchmarks.command", None, "time a bundle end to end"),
    "train": ("training.command", "train", "train any model on your own data"),
    "label": ("training.labelling.command", "label", "label video or stills with masks, by DETR and SAM 2.1"),
    "eval": ("benchmarks.evaluation.command", "eval", "score a bundle on annotated data, and write a report"),
    "ablate": ("benchmarks.evaluation.ablations", "eval", "score a bundle with parts of its model switched off"),
    "doctor": ("runtime.doctor_command", None, "show versions, what will be used, and what to fix"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(hide_passwords(message))


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """SIGTERM then closes files as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _run(name: str, rest: Sequence[str]) -> None:
    module_name, extra, summary = COMMANDS[name]
    try:
        module, parser = importlib.import_module(module_name), _Parser(f"edgetrack {name}", description=summary)
        module.add_arguments(parser)
        module.main(parser.parse_args(rest))
    except ModuleNotFoundError as error:  # some are imported only on first use
        target = f'".[{extra}]"' if extra else "."
        raise EdgetrackError(
            f"`{name}` needs {error.name}. In edgetrack's folder, run: pip install {target}"
        ) from error


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser("edgetrack", description="Video trackers, from PyTorch to the edge.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, _, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(argv[:1]).command

    logger, handler = logging.getLogger("edgetrack"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False  # some libraries give the root logger a handler
    try:
        with _terminate_as_interrupt():
            _run(name, argv[1:])
    except (EdgetrackError, OSError) as error:
        print(hide_passwords(f"edgetrack: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("edgetrack: interrupted", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
    return 0


if __name__ == "__main__":
    sys.exit(main())
