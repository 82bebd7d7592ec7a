"""The entry point. Each command imports what it needs, so that the light ones start at once."""

import os
import signal
import sys

import click

from codebook.errors import InputError
from tracker.cli import labelling, learning, reporting, service, tracking


@click.group(
    commands=[*service.COMMANDS, tracking.track, labelling.label, *learning.COMMANDS, reporting.report],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="houghtrack")
def houghtrack() -> None:
    """Track people in camera streams on a small CPU, and publish the tracks over ZeroMQ."""


def prepare_process() -> None:
    """Settings that only the owner of a process may choose. They must be made before the libraries load."""
    for name, value in {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1", "OPENCV_LOG_LEVEL": "OFF"}.items():
        os.environ.setdefault(name, value)
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", "120000000")


def main() -> None:
    prepare_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that half-written files are removed
    try:
        houghtrack()
    except InputError as error:
        sys.exit("houghtrack: " + " ".join(str(error).splitlines()))
    except OSError as error:
        sys.exit(f"houghtrack: {error.filename}: {error.strerror}" if error.filename else f"houghtrack: {error}")
