"""Which entries are a target's own: equations 3 and 4 of the tracking paper.

`counts` is [2, entry]: the votes for the target, then those for anything else. `votes` is [maximum, entry].
"""

import numpy as np

from codebook.boxes import Array
from codebook.jit import kernel

PRIOR = 0.0028  # votes that every entry starts with, half for the target, as a share of all votes
SURE, UNLIKELY = 0.7, 0.02  # of the posterior
BESIDE = 0.4  # the weight of the background's colours among the others' votes
TINY = np.float32(1e-12)  # keeps fading counts clear of the denormal numbers, which are slow


@kernel
def instance_probability(own: np.float32, others: np.float32) -> np.float32:
    """Equation 4, with one half for an entry not yet seen."""
    return (own + np.float32(PRIOR / 2)) / (own + others + np.float32(PRIOR))


@kernel
def probabilities(counts: Array, out: Array) -> None:
    """Equation 4 for each entry. Both counts are scaled to one, or a crowd would drown a target's own."""
    own, others = counts[0], counts[1]
    a, b = np.float32(1) / (own.sum() + TINY), np.float32(1) / (others.sum() + TINY)
    for n in range(len(out)):
        out[n] = instance_probability(own[n] * a, others[n] * b)


@kernel
def shares(chances: Array, votes: Array, wanted: Array) -> Array:
    """Equation 3 over equation 2: the share of each wanted maximum's votes that is for this instance."""
    result = np.zeros(len(votes))
    for k in range(len(votes)):
        if wanted[k] > 0:
            weights, instance, whole = votes[k], np.float32(0), TINY
            for n in range(len(weights)):
                instance += chances[n] * weights[n]
                whole += weights[n]
            result[k] = instance / whole
    return result


@kernel
def label(posterior: Array) -> Array:
    """+1 for a maximum that is surely the target, -1 for one that surely is not, and 0 for the rest."""
    labels = np.zeros(len(posterior), np.int8)
    for k, share in enumerate(posterior):
        labels[k] = 1 if share > SURE else -1 if share < UNLIKELY else 0
    return labels


@kernel
def count(counts: Array, votes: Array, labels: Array, strong: Array, total: Array, beside: Array, keep: float) -> None:
    """Add the votes of the strong maxima to the counts that their labels name, once the old counts have faded.

    `total` is the sum of all strong maxima's votes, so that a crowd need not be added up again for each target.
    """
    own, others, against, fade = counts[0], counts[1], total.copy(), np.float32(keep)
    for n in range(len(own)):
        own[n], others[n] = own[n] * fade + TINY, others[n] * fade + TINY
    for k in range(len(votes)):
        if strong[k] and labels[k] >= 0:
            weights, mine = votes[k], np.float32(labels[k])
            for n in range(len(own)):
                against[n] -= weights[n]
                own[n] += mine * weights[n]
    scale = np.float32(1 / max(against.sum(), 1.0))
    for n in range(len(own)):
        others[n] += max(against[n], np.float32(0)) * scale
    for n in range(len(beside)):
        others[n] += np.float32(BESIDE) * beside[n]
