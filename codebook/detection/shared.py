"""The two descriptors that the packaged classes share with those that users train, and scenery that they described."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook import archive
from codebook.arrays import Codes, Words
from codebook.detection.descriptor import Descriptor, shared_descriptor

FORMAT = archive.Header("houghtrack descriptors", 1)
FOLDER = Path(__file__).parent.with_name("models")
NAME = "shared/descriptors.npz"


class Shared(NamedTuple):
    quick: Descriptor  # for votes
    strong: Descriptor  # for exemplars
    scenery: Codes  # windows without objects, by the quick descriptor
    background: Words  # patches of the same, by the strong one

    def save(self, folder: Path) -> None:
        (folder / NAME).parent.mkdir(exist_ok=True)
        graphs = {name: np.frombuffer(getattr(self, name).graph, np.uint8) for name in ("quick", "strong")}
        archive.write(folder / NAME, FORMAT, graphs | {"scenery": self.scenery, "background": self.background})


@cache
def shared() -> Shared:
    _, arrays = archive.read(FOLDER / NAME, FORMAT, {1: archive.Header})
    quick, strong = (shared_descriptor(arrays[name].tobytes()) for name in ("quick", "strong"))
    return Shared(quick, strong, arrays["scenery"], arrays["background"])
