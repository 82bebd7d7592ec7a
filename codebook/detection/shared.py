"""The descriptors that classes share, and scenery that they described."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook import archive
from codebook.arrays import Codes, Words
from codebook.detection.descriptor import Descriptor, shared_descriptor

FORMAT = archive.Header("houghtrack descriptors", 1)
FOLDER = Path(__file__).parent.with_name("models")
NAME, GENERAL_NAME = "shared/descriptors.npz", "shared/general.npz"


class Shared(NamedTuple):
    quick: Descriptor  # for the votes of every class
    strong: Descriptor  # for the packaged classes' exemplars
    scenery: Codes  # windows without objects, by the quick descriptor
    background: Words  # patches of the same, by the strong one

    def save(self, folder: Path) -> None:
        (folder / NAME).parent.mkdir(exist_ok=True)
        graphs = {name: np.frombuffer(getattr(self, name).graph, np.uint8) for name in ("quick", "strong")}
        archive.write(folder / NAME, FORMAT, graphs | {"scenery": self.scenery, "background": self.background})


class General(NamedTuple):
    """For the exemplars of users' classes. They do worse on the strong descriptor, which was trained for ours."""

    descriptor: Descriptor
    background: Words

    def save(self, folder: Path) -> None:
        arrays = {"graph": np.frombuffer(self.descriptor.graph, np.uint8), "background": self.background}
        archive.write(folder / GENERAL_NAME, FORMAT, arrays)


@cache
def general() -> General:
    _, arrays = archive.read(FOLDER / GENERAL_NAME, FORMAT, {1: archive.Header})
    return General(shared_descriptor(arrays["graph"].tobytes()), arrays["background"])


@cache
def shared() -> Shared:
    _, arrays = archive.read(FOLDER / NAME, FORMAT, {1: archive.Header})
    quick, strong = (shared_descriptor(arrays[name].tobytes()) for name in ("quick", "strong"))
    return Shared(quick, strong, arrays["scenery"], arrays["background"])


def backgrounds_for(descriptor: Descriptor) -> list[Words]:
    """The packaged scenery in this descriptor's codes. There is none for one from an earlier release."""
    if descriptor.graph == shared().strong.graph:
        return [shared().background]
    return [general().background] if descriptor.graph == general().descriptor.graph else []
