"""Multi-probe locality-sensitive hashing of binary codes, for nearest neighbours by Hamming distance.

The hash is learned from the codes, as in the k-means LSH of Paulevé, Jégou and Amsaleg: a code's bucket is that of
the nearest anchor. Hashing by random bits finds fewer neighbours in more time, since most patches have no close one.
"""

import math

import numpy as np

from codebook.arrays import Array, Indices, Words
from codebook.jit import kernel

SLACK = 4, 10, 14, 17  # by a code's words: how much farther than the nearest anchor one may be, and still be probed
SAMPLE, ROUNDS = 24, 4  # codes for each anchor that place the anchors, and how many times they are moved
NOWHERE = 999  # the distance to the neighbour in an empty index

Planes = tuple[Array, ...]  # codes with each word in an array of its own, so that several are compared at once


def planes(codes: Words) -> Planes:
    return tuple(np.array(codes.T, order="C"))


def place_anchors(codes: Words) -> Words:
    """k-means, in which each bit of a mean is that of the majority."""
    count = math.ceil(1.6 * math.sqrt(len(codes)))
    sample = codes[np.random.default_rng(0).permutation(len(codes))[: SAMPLE * count]]
    anchors, bits = sample[:count], np.unpackbits(sample.view(np.uint8), 1)
    for _ in range(ROUNDS):
        buckets = exact(planes(sample), planes(anchors))[0]
        sizes = np.unique(buckets, return_counts=True)[1]
        totals = np.add.reduceat(bits[np.argsort(buckets)], sizes.cumsum() - sizes, dtype=np.int32)
        anchors = np.packbits(2 * totals > sizes[:, None], 1).view(np.uint64)
    return anchors


class Index:
    def __init__(self, codes: Words) -> None:
        anchors = place_anchors(codes) if len(codes) else codes
        buckets = exact(planes(codes), planes(anchors))[0]
        used, sizes = np.unique(buckets, return_counts=True)
        self._numbers, self._starts = np.argsort(buckets, kind="stable").astype(np.int32), np.r_[0, sizes.cumsum()]
        self._anchors, self._codes = planes(anchors[used]), planes(codes[self._numbers])

    def nearest(self, queries: Words) -> tuple[Indices, Array]:
        """The number and distance of each query's neighbour; -1 and NOWHERE if the index is empty."""
        slack = SLACK[len(self._codes) - 1]
        return probe(planes(queries), self._anchors, self._codes, self._starts, self._numbers, slack)


@kernel
def ones(x: np.uint64) -> np.int64:
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)  # LLVM turns this into the processor's own instruction
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def distance(queries: Planes, n: int, codes: Planes, k: int) -> int:
    """Written out word by word, since a loop here would keep the callers' loops from being vectorised."""
    i, j, words = np.uint64(n), np.uint64(k), len(codes)
    total = ones(queries[0][i] ^ codes[0][j])
    if words > 1:
        total += ones(queries[-1][i] ^ codes[-1][j])
    if words > 2:
        total += ones(queries[1 % words][i] ^ codes[1 % words][j])
    if words > 3:
        total += ones(queries[2 % words][i] ^ codes[2 % words][j])
    return int(total)


@kernel
def scan(queries: Planes, n: int, codes: Planes, start: int, stop: int) -> int:
    """The least distance in a run of codes, and in the lower 32 bits the position of the first that has it."""
    best = NOWHERE << 32
    for k in range(stop - start):
        best = min(best, distance(queries, n, codes, start + k) << 32 | k)
    return best + start


@kernel
def exact(queries: Planes, codes: Planes) -> tuple[Array, Array]:
    """The number and distance of each query's neighbour, by looking at every code."""
    found, distances = np.empty(len(queries[0]), np.int64), np.empty(len(queries[0]), np.int64)
    for n in range(len(found)):
        distances[n], found[n] = divmod(scan(queries, n, codes, 0, len(codes[0])), 1 << 32)
    return found, distances


@kernel
def probe(
    queries: Planes, anchors: Planes, codes: Planes, starts: Array, numbers: Array, slack: int
) -> tuple[Array, Array]:
    found, distances = np.empty(len(queries[0]), np.int64), np.empty(len(queries[0]), np.int64)
    gaps, chosen = np.empty(len(starts) - 1, np.int64), np.empty(len(starts), np.int64)
    for n in range(len(found)):
        least, count, best = NOWHERE, 0, NOWHERE << 32
        for bucket in range(len(gaps)):
            gaps[bucket] = gap = distance(queries, n, anchors, bucket)
            least = min(least, gap)
        for bucket in range(len(gaps)):
            chosen[np.uint64(count)] = bucket
            count += 1 if gaps[bucket] <= least + slack else 0  # written either way, which avoids a branch
        for k in range(count):
            best = min(best, scan(queries, n, codes, starts[chosen[k]], starts[chosen[k] + 1]))
        distances[n] = best >> 32
        found[n] = numbers[best & 0xFFFFFFFF] if distances[n] < NOWHERE else -1
    return found, distances
