"""The general descriptor, and the default background that it has described."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook import archive
from codebook.boxes import Array
from codebook.descriptor import Descriptor

FORMAT = archive.Header("houghtrack descriptor", 1)
PATH = Path(__file__).with_name("general.npz")


class General(NamedTuple):
    descriptor: Descriptor
    scenery: Array  # codes, as [window, row, column, book]

    def save(self, path: Path) -> None:
        archive.write(
            path, FORMAT, {"descriptor": np.frombuffer(self.descriptor.graph, np.uint8), "scenery": self.scenery}
        )


@cache
def general() -> General:
    _, arrays = archive.read(PATH, FORMAT, archive.Header)
    return General(Descriptor(arrays["descriptor"].tobytes()), arrays["scenery"])
