"""The learned descriptor, which gives each patch of a window a binary code."""

import numpy as np
import onnxruntime

from codebook.boxes import Array
from codebook.geometry import CHANNELS, GREY, STRIDE


class Descriptor:
    """A small 8-bit convolutional network, held as an ONNX graph and run on one thread."""

    def __init__(self, graph: bytes) -> None:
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

    def _bits(self, pixels: Array) -> Array:
        return np.asarray(self._session.run(None, {"pixels": pixels})[0] >= GREY)

    def describe(self, pixels: Array) -> Array:
        """The codes of windows' patches, as [window, row, column, book]. Each byte names one entry."""
        bits = self._bits(pixels)
        return np.packbits(bits, bitorder="little").reshape(*bits.shape[:3], self.bits // 8)
