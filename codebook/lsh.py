"""Multi-probe locality-sensitive hashing of binary codes, for nearest neighbours by Hamming distance."""

import numpy as np

from codebook.boxes import Array
from codebook.geometry import BITS
from codebook.jit import kernel

TABLES = 4


class Index:
    """Each table hashes a code by some of its bits. A query probes its own bucket and those one bit away."""

    def __init__(self, codes: Array) -> None:
        self.codes = codes
        width = int(np.clip(np.log2(max(len(codes), 1)) - 2, 1, BITS // TABLES))  # about four codes to a bucket
        self._shifts, self._width = np.arange(TABLES, dtype=np.uint64) * np.uint64(BITS // TABLES), width
        keys = (codes >> self._shifts[:, None] & np.uint64(2**width - 1)).astype(np.uint16)
        self._members = np.argsort(keys, axis=1, kind="stable").astype(np.int32)
        self._sorted = codes[self._members]  # so that a bucket's codes are read in a row
        sizes = [np.bincount(table + np.int32(1), minlength=2**width + 1) for table in keys]
        self._starts = np.cumsum(sizes, axis=1, dtype=np.int32)

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """The number and distance of each query's neighbour; -1 and more than BITS where no probe found any."""
        return probe(queries, self._shifts, self._width, self._starts, self._sorted, self._members)


@kernel
def hamming(a: np.uint64, b: np.uint64) -> int:
    x = a ^ b  # LLVM knows this idiom, and uses the processor's own instruction for it
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def probe(queries: Array, shifts: Array, width: int, starts: Array, codes: Array, members: Array) -> tuple[Array, Array]:
    found, distances = np.full(len(queries), -1), np.full(len(queries), BITS + 1)
    for n, query in enumerate(queries):
        best = BITS + 1
        for table, shift in enumerate(shifts):
            key = np.int64(query >> shift) & ((1 << width) - 1)
            for flip in range(width + 1):
                bucket = key ^ (1 << flip >> 1)
                for slot in range(np.uint32(starts[table, bucket]), np.uint32(starts[table, bucket + 1])):
                    distance = hamming(query, codes[table, slot])
                    if distance < best:
                        best, found[n] = distance, members[table, slot]
        distances[n] = best
    return found, distances
