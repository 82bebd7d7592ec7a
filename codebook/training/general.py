"""The general descriptor, and the default background that it has described."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook import archive
from codebook.arrays import Codes
from codebook.detection.descriptor import Descriptor, shared_descriptor

FORMAT = archive.Header("houghtrack descriptor", 1)
PATH = Path(__file__).with_name("general.npz")


class General(NamedTuple):
    descriptor: Descriptor
    scenery: Codes

    def save(self, path: Path) -> None:
        archive.write(
            path, FORMAT, {"descriptor": np.frombuffer(self.descriptor.graph, np.uint8), "scenery": self.scenery}
        )


@cache
def general() -> General:
    _, arrays = archive.read(PATH, FORMAT, {1: archive.Header})
    return General(shared_descriptor(arrays["descriptor"].tobytes()), arrays["scenery"])
