"""Learning a codebook's votes: a support vector machine for the centres, and ridge regression for the boxes."""

import numpy as np

from codebook.arrays import Array, Codes
from codebook.detection.voting import Codebook, local_maxima
from codebook.imaging.patches import BOX_TERMS
from codebook.jit import kernel
from codebook.training.vote_samples import LOW, VoteSamples

ROUNDS, CORRECTING_ROUNDS = 6, 3  # of looking for false alarms
ALARMS = 3000  # added in each
HIGH = 4.5  # the log-odds that objects are pushed up to
ENOUGH = 0.5  # and that a missed one is; more would raise whatever is a little like it
SOFTNESS = 0.2  # how far a sample may be left unexplained, for the centres
BOX_SOFTNESS = 0.5
EDGE_ERROR = 0.04  # in heights


@kernel
def descend(
    samples: Array, gaps: Array, sides: Array, softness: float, orders: Array, duals: Array, weights: Array
) -> None:
    """Dual coordinate descent, for squared loss with a penalty on the weights' length.

    Each sample's bits, as +1 and -1, should sum with `weights` to its gap; to at least that where its side is +1, and
    to at most that where it is -1. The last weight is a bias.
    """
    length = samples.shape[1]
    planes, signs = weights[:-1].reshape(8, length), np.empty((8, length), np.float32)  # [bit, byte], to vectorise
    for n in orders:
        total, sample = weights[-1], samples[n]
        for bit in range(8):
            for k in range(length):
                signs[bit, k] = np.float32(np.int32(sample[k]) >> bit & 1) * np.float32(2) - np.float32(1)
                total += signs[bit, k] * planes[bit, k]
        dual = duals[n] + (gaps[n] - total - softness * duals[n]) / (1.1 + softness)
        dual = 0.0 if dual * sides[n] < 0 else dual
        change, duals[n] = dual - duals[n], dual
        if change:
            weights[-1] += 0.1 * change
            step = np.float32(change / (8 * length))
            for bit in range(8):
                for k in range(length):
                    planes[bit, k] += step * signs[bit, k]


def _passes(random: np.random.Generator, count: int, passes: int) -> Array:
    return np.concatenate([random.permutation(count) for _ in range(passes)])


def _shaped(weights: Array, like: Array) -> Array:
    """From the solver's order to [row, column, bit]."""
    return weights[:-1].reshape(8, -1).T.reshape(like.shape[:3])


def _sums(samples: Array, votes: Array, bias: float) -> Array:
    """What each sample's voters add up to."""
    parts = np.array_split(samples.reshape(len(samples), votes.size // 8), len(samples) // 256 + 1)
    ones = np.concatenate([np.unpackbits(part, 1, bitorder="little") @ votes.ravel() for part in parts])
    return np.asarray(2 * ones - votes.sum() + bias)


def _false_alarms(given: VoteSamples, codebook: Codebook, seen: set[tuple[int, ...]]) -> tuple[Array, Array]:
    """The codes round the worst false maxima that are not yet `seen`, and their ceilings."""
    (tall, wide), random, found = codebook.reach, given.random, []
    for n, (codes, ceiling) in enumerate(given.scenery):
        image = codebook.vote(codes[None]) - ceiling + random.normal(0, 0.01, ceiling.shape).astype(np.float32)
        cells = local_maxima(image, 1 / (1 + np.exp(0.1)))[:, 1:]
        found += [(image[0, y, x], n, y, x) for y, x in cells.tolist() if (n, y, x) not in seen]
    found = sorted(found, reverse=True)[:ALARMS]
    blocks = np.empty((len(found), tall, wide, codebook.table.shape[0]), np.uint8)
    for block, (_, n, y, x) in zip(blocks, found, strict=True):
        seen.add((n, y, x))
        codes = given.scenery[n].codes
        rows, columns = np.arange(tall) + y - tall // 2, np.arange(wide) + x - wide // 2
        block[:] = codes[rows.clip(0, len(codes) - 1)[:, None], columns.clip(0, codes.shape[1] - 1)]
    return blocks, np.array([given.scenery[n].ceiling[y, x] for _, n, y, x in found])


def _with_box_votes(given: VoteSamples, start: Codebook, steady: Codes) -> Codebook:
    """Its votes for the boxes are those of the samples, and stay as they were for `steady`."""
    box_votes, biases = start.box_votes.copy(), start.biases.copy()
    for term in range(4 if given.nearby else 0):
        nearby, weights = np.array([*given.nearby, *steady]), np.zeros(start.votes.size + 1, np.float32)
        gaps = np.array(given.terms)[:, term] - _sums(
            nearby[: len(given.terms)], box_votes[..., term], biases[1 + term]
        )
        gaps = np.r_[gaps, np.zeros(len(steady))]
        free, orders = np.zeros(len(gaps)), _passes(given.random, len(gaps), 6)
        descend(nearby.reshape(len(gaps), -1), gaps, free, BOX_SOFTNESS, orders, free.copy(), weights)
        box_votes[..., term] += _shaped(weights, box_votes)
        biases[1 + term] += weights[-1]
    return Codebook(start.votes, box_votes, biases)


def _with_centre_votes(
    given: VoteSamples, start: Codebook, samples: Codes, aims: Array, sides: Array, rounds: int
) -> Codebook:
    """The samples' log-odds reach their aims, as `descend` has it, and the scenery's stay under their ceilings."""
    codebook, biases, weights = start, start.biases.copy(), np.zeros(start.votes.size + 1, np.float32)
    duals = np.zeros(len(samples))
    seen: set[tuple[int, ...]] = set()
    for _ in range(rounds):
        (alarms, ceilings), useful = _false_alarms(given, codebook, seen), (sides >= 0) | (duals != 0)
        samples, aims = np.concatenate([samples[useful], alarms]), np.r_[aims[useful], ceilings]
        sides, duals = np.r_[sides[useful], -np.ones(len(alarms))], np.r_[duals[useful], np.zeros(len(alarms))]
        gaps, orders = aims - _sums(samples, start.votes, start.biases[0]), _passes(given.random, len(aims), 8)
        descend(samples.reshape(len(gaps), -1), gaps, sides, SOFTNESS, orders, duals, weights)
        biases[0] = start.biases[0] + weights[-1]
        codebook = Codebook(start.votes + _shaped(weights, start.votes), start.box_votes, biases.copy())
    return codebook


def learn_codebook(given: VoteSamples, objects: Codes, start: Codebook | None) -> Codebook:
    """Change `start` as little as possible, so that it tells `objects` from the scenery and votes for their boxes."""
    shape = (*given.object_class.reach, given.descriptor.bits)
    # A codebook that exists keeps its own idea of how high an object scores.
    high = min(HIGH, float(np.median(_sums(objects, start.votes, start.biases[0])))) if start else HIGH
    if start is None:
        biases = np.array([LOW, 0, 0, 0, 0, np.log(EDGE_ERROR), np.log(EDGE_ERROR)], np.float32)
        start = Codebook(np.zeros(shape, np.float32), np.zeros((*shape, BOX_TERMS), np.float32), biases)
    aims, sides = np.full(len(objects), max(high, 1.0)), np.ones(len(objects))
    return _with_centre_votes(given, _with_box_votes(given, start, objects[:0]), objects, aims, sides, ROUNDS)


def correct_codebook(given: VoteSamples, steady: Codes, start: Codebook) -> Codebook:
    """Just enough change to find the samples' objects. The `steady` ones keep their scores and boxes."""
    samples = np.array([*steady, *given.centred])
    aims = np.r_[_sums(steady, start.votes, start.biases[0]), np.full(len(given.centred), ENOUGH)]
    sides = np.r_[np.zeros(len(steady)), np.ones(len(given.centred))]
    return _with_centre_votes(given, _with_box_votes(given, start, steady), samples, aims, sides, CORRECTING_ROUNDS)
