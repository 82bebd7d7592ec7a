"""Multi-probe locality-sensitive hashing of binary codes, for nearest neighbours by Hamming distance."""

import numpy as np

from codebook.boxes import Array
from codebook.jit import kernel

DEPTH = 32  # codes read from a neighbouring bucket. Learned codes crowd into a few, where any is near enough.
RECALL = 0.9
NOWHERE = 999  # the distance to a neighbour that was not found


class Index:
    """Each table hashes a code by a few of its bits. A query probes its own bucket and those one bit away."""

    def __init__(self, codes: Array) -> None:
        """`codes` is [code, word]."""
        self.codes = codes
        bits, random = 64 * codes.shape[1], np.random.default_rng(0)
        width = int(np.clip(np.log2(max(len(codes), 1)) - 1, 1, 16))  # two to four codes for each bucket
        dealt = np.concatenate([random.permutation(bits)[: bits - bits % width] for _ in range(3)])
        self._picks = dealt[: bits // 8 * width].reshape(-1, width)  # [table, bit of its key]
        flips = np.arange(bits) / bits  # each bit's chance of differing, at each distance
        caught = (1 - flips) ** width + width * flips * (1 - flips) ** (width - 1)
        self._enough = np.log(1 - RECALL) / np.log1p(-caught.clip(1e-9, 1 - 1e-9))
        self._starts, self._members = fill_tables(codes, self._picks)

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """The number and distance of each query's neighbour; -1 and NOWHERE if no probe found any."""
        return probe(queries, self.codes, self._picks, self._starts, self._members, self._enough)


@kernel
def ones(x: np.uint64) -> np.int64:
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)  # LLVM turns this into the processor's own instruction
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def key_of(codes: Array, n: int, picks: Array, table: int) -> int:
    key = 0
    for k in range(picks.shape[1]):
        bit = picks[table, k]
        key |= (np.int64(codes[n, np.uint64(bit >> 6)]) >> (bit & 63) & 1) << k
    return key


@kernel
def fill_tables(codes: Array, picks: Array) -> tuple[Array, Array]:
    """For each table, the codes' numbers in the order of their keys, and where each key's begin."""
    starts = np.zeros((len(picks), 2 ** picks.shape[1] + 2), np.uint32)
    members, keys = np.empty((len(picks), len(codes)), np.uint32), np.empty(len(codes), np.int64)
    for table in range(len(picks)):
        for n in range(len(codes)):
            keys[n] = key_of(codes, n, picks, table)
            starts[table, keys[n] + 2] += 1
        for key in range(1, starts.shape[1]):
            starts[table, key] += starts[table, key - 1]
        for n in range(len(codes)):
            members[table, starts[table, keys[n] + 1]] = n
            starts[table, keys[n] + 1] += 1
    return starts, members


@kernel
def probe(
    queries: Array, codes: Array, picks: Array, starts: Array, members: Array, enough: Array
) -> tuple[Array, Array]:
    """Tables are probed until a nearer neighbour would likely have been met: `enough` of them, by its distance."""
    found, distances = np.empty(len(queries), np.int64), np.empty(len(queries), np.int64)
    for n in range(len(queries)):
        best, nearest = NOWHERE, -1
        for table in range(len(picks)):
            if best <= len(enough) and (best == 0 or table >= enough[best - 1]):
                break
            key = key_of(queries, n, picks, table)
            for flip in range(picks.shape[1] + 1):
                bucket = key ^ (1 << flip >> 1)
                first, limit = np.int64(starts[table, bucket]), DEPTH if flip else 4 * DEPTH
                for slot in range(first, min(np.int64(starts[table, bucket + 1]), first + limit)):
                    member, distance = members[table, np.uint64(slot)], 0
                    for word in range(codes.shape[1]):
                        distance += ones(queries[n, word] ^ codes[member, word])  # type: ignore[assignment]
                    if distance < best:
                        best, nearest = distance, np.int64(member)  # type: ignore[assignment]
        found[n], distances[n] = nearest, best
    return found, distances
