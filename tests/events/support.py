import os
import subprocess
from contextlib import contextmanager
from unittest import SkipTest

from harness.programs import program


def crossing(time=0.0, **fields):
    event = {"camera": "yard", "sequence": 0, "time": time, "type": "cross", "line": "gate", "direction": "forward"}
    return event | {"class": "person"} | fields


@contextmanager
def read_only(folder):
    """No mode stops root, so there the files are made immutable."""
    command, deny, allow = ("chattr", "+i", "-i") if os.geteuid() == 0 else ("chmod", "a-w", "u+w")
    if subprocess.run([program(command), "-R", deny, folder]).returncode:
        raise SkipTest("this file system cannot make files immutable")
    try:
        yield
    finally:
        subprocess.run([command, "-R", allow, folder], check=True)
