"""The learned descriptor, which gives each patch of a window a binary code."""

import math
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime

from codebook.arrays import Array, Codes, Pixels, Placement, Placements
from codebook.imaging.patches import CHANNELS, GREY, STRIDE
from codebook.imaging.picture import Picture
from codebook.imaging.windows import cut

AT_ONCE = 20_000  # packed pixels that the network is given. It keeps the memory of its largest batch for good.


class Window(NamedTuple):
    """The codes of a window's patches, and where it lies in the picture."""

    codes: Codes
    placement: Placement


class Windows(NamedTuple):
    """The same for several windows of one shape."""

    codes: Codes
    placements: Placements

    def at(self, number: int) -> Window:
        return Window(self.codes[number], self.placements[number])

    def each(self) -> Iterator[Window]:
        return map(Window, self.codes, self.placements, strict=True)


class Descriptor:
    """A small 8-bit convolutional network, held as an ONNX graph and run on one thread."""

    def __init__(self, graph: bytes) -> None:
        # ONNX names a file of weights by the key "location", and ONNX Runtime would read whatever file that is.
        if b"location" in graph:
            raise ValueError("its descriptor names external data, and a model may read no other file")
        self.graph = graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every size of batch
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=0)
            trial = self._bits(np.full((2, 3 * STRIDE // 2, STRIDE // 2, CHANNELS), GREY, np.uint8))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ValueError(f"its descriptor does not run: {error!r:.120}") from None
        if trial.shape[:-1] != (2, 3, 1) or trial.shape[-1] not in (64, 128, 192, 256):
            raise ValueError("its descriptor does not give each patch a code of 64, 128, 192 or 256 bits")
        self.bits: int = trial.shape[-1]
        self._levelled = self._session.get_modelmeta().custom_metadata_map.get("contrast") == "levelled"

    def _bits(self, pixels: Pixels) -> Array:
        return np.asarray(self._session.run(None, {"pixels": pixels})[0] >= GREY)

    def encode(self, pixels: Pixels) -> Codes:
        count = max(1, AT_ONCE // math.prod(pixels.shape[1:3]))
        if len(pixels) <= count:
            return self._codes(pixels)
        return np.concatenate([self._codes(pixels[n : n + count]) for n in range(0, len(pixels), count)])

    def _codes(self, pixels: Pixels) -> Codes:
        bits = self._bits(pixels)
        return np.packbits(bits, bitorder="little").reshape(*bits.shape[:3], self.bits // 8)

    def describe(self, picture: Picture, placements: Placements, cells: tuple[int, int]) -> Windows:
        """Cut windows of so many rows and columns of cells, and give each patch its code."""
        return Windows(self.encode(cut(picture, placements, cells, self._levelled)), placements)


_loaded: WeakValueDictionary[bytes, Descriptor] = WeakValueDictionary()


def shared_descriptor(graph: bytes) -> Descriptor:
    """Models that hold the same graph get the same object."""
    return _loaded.get(graph) or _loaded.setdefault(graph, Descriptor(graph))
