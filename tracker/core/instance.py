"""Which entries are a target's own: equations 3 and 4 of the tracking paper."""

import math

import numpy as np

from codebook.arrays import Array, Flags, Scores
from codebook.jit import kernel
from tracker.core.detections import Detections
from tracker.core.entries import ALL_ENTRIES, COLOUR_ENTRIES, Colours, EntryVotes

PRIOR = 0.0028  # votes that every entry starts with, half for the target, as a share of all votes
SURE, UNLIKELY = 0.7, 0.02  # the posteriors beyond which a maximum is labelled +1, and -1
BACKGROUND_WEIGHT = 0.4  # of the colours beside the target, among the others' votes
TINY = np.float32(1e-12)  # keeps fading counts clear of the denormal numbers, which are slow


class InstanceModel:
    """One target's counts of votes, and from them the probability that each entry is its own."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, ALL_ENTRIES), np.float32)  # the votes for the target, then for anything else
        self.probabilities = np.full(ALL_ENTRIES, 0.5, np.float32)
        self.updates = 0
        self.usual_share = 0.0  # that its own detections have had
        self.colour_share = 0.0  # of the colours alone, in its last box

    @property
    def own_votes(self) -> EntryVotes:
        """All that it has counted for itself, as the votes of one box."""
        return self._counts[:1]

    def shares(self, votes: EntryVotes, wanted: Flags | None = None) -> Scores:
        """Of each box's votes, the share that is for this target; 0 for a box that is not `wanted`."""
        return instance_shares(self.probabilities, votes, np.ones(len(votes), bool) if wanted is None else wanted)

    def learn(self, detections: Detections, own: int, posterior: Array, share: float, memories: float) -> None:
        """From a frame in which detection `own`, with this share, is surely the target.

        `memories` is the time since the last frame, over the time in which counts fade.
        """
        if self.updates:
            self.usual_share += (share - self.usual_share) * max(1 / self.updates, 0.1)
        self.updates += 1
        labels, keep = label(posterior), math.exp(-memories)
        count(self._counts, detections.votes, labels, detections.strong, detections.total, detections.beside[own], keep)
        instance_probabilities(self._counts, self.probabilities)
        self.colour_share = self.shares(detections.votes[own : own + 1, :COLOUR_ENTRIES].copy())[0]

    def learn_box(self, colours: Colours) -> None:
        """From the colours of one box, which a user has drawn."""
        votes, beside, _ = colours
        count(self._counts, votes, np.ones(1, np.int8), np.ones(1, bool), votes[0], beside[0], 0.0)
        instance_probabilities(self._counts, self.probabilities)
        self.updates, self.colour_share = 1, self.shares(votes)[0]


@kernel
def instance_probabilities(counts: Array, out: Array) -> None:
    """Equation 4, with one half for an entry not yet seen.

    Both counts are scaled to a total of one, or a crowd would drown a target's own.
    """
    own, others = counts[0], counts[1]
    own_scale, others_scale = np.float32(1) / (own.sum() + TINY), np.float32(1) / (others.sum() + TINY)
    for n in range(len(out)):
        mine, theirs = own[n] * own_scale, others[n] * others_scale
        out[n] = (mine + np.float32(PRIOR / 2)) / (mine + theirs + np.float32(PRIOR))


@kernel
def instance_shares(probabilities: Array, votes: EntryVotes, wanted: Flags) -> Scores:
    """Equation 3 over equation 2: the share of each wanted maximum's votes that is for this instance."""
    result = np.zeros(len(votes))
    for k in range(len(votes)):
        if wanted[k]:
            weights, instance, whole = votes[k], np.float32(0), TINY
            for n in range(len(weights)):
                instance += probabilities[n] * weights[n]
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
def count(
    counts: Array, votes: EntryVotes, labels: Array, strong: Flags, total: Array, beside: Array, keep: float
) -> None:
    """Add the votes of the strong maxima to the counts that their labels name, once the old counts have faded.

    `total` is the sum of all strong maxima's votes, so that a crowd need not be added up again for each target.
    """
    own, others, against, fade = counts[0], counts[1], total.copy(), np.float32(keep)
    for n in range(len(own)):
        own[n], others[n] = own[n] * fade + TINY, others[n] * fade + TINY
    for k in range(len(votes)):
        if strong[k] and labels[k] >= 0:
            against -= votes[k]
        if strong[k] and labels[k] > 0:
            own += votes[k]
    scale = np.float32(1 / max(against.sum(), 1.0))
    for n in range(len(own)):
        others[n] += max(against[n], np.float32(0)) * scale
    for n in range(len(beside)):
        others[n] += np.float32(BACKGROUND_WEIGHT) * beside[n]
