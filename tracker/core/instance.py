"""Which entries are a target's own. There are two sorts: colours, and the bits of patches' codes."""

import math
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Flags, Indices, Scores
from codebook.jit import kernel
from tracker.core.colour_votes import ColourModel, Colours
from tracker.core.patch_votes import Patches, PatchModel

SURE, UNLIKELY = 0.7, 0.02  # the posteriors beyond which a maximum is labelled +1, and -1
PATCH_WEIGHT = 0.5  # of the patches' share, beside the colours'
SETTLING = 0.1  # how far one update may move a usual share, after the first few
HASTE = 3.2  # how many times faster than the counts a usual share forgets


class Appearances(NamedTuple):
    """The votes that reached several boxes."""

    colours: Colours
    patches: Patches
    strong: Flags  # only these are counted
    colour_total: Array  # the sum of the strong ones' votes, so that a crowd is not added up again for each target
    sign_total: Array

    @staticmethod
    def of(colours: Colours, patches: Patches, strong: Flags) -> Appearances:
        return Appearances(colours, patches, strong, colours.votes[strong].sum(0), patches.signs[strong].sum(0))


class InstanceModel:
    def __init__(self, bits: int) -> None:
        self.colours, self.patches = ColourModel(), PatchModel(bits)
        self.updates = 0
        self.usual_colours = self.usual_patches = 0.5  # the shares that its own detections have had
        self.latest_colours = 0.5  # the colours' share in its last box, once that was learned from
        self._colour_updates = 0

    @property
    def usual_share(self) -> float:
        return float(combined(self.usual_colours, self.usual_patches))

    def shares(self, seen: Appearances, wanted: Flags) -> Scores:
        """Of each wanted box's votes, the share that is for this target."""
        colours = self.colours.shares(seen.colours.votes, wanted) if self._colour_updates > 1 else self.usual_colours
        return np.where(wanted, combined(colours, self.patches.shares(seen.patches, wanted)), 0)

    def share_of(self, other: InstanceModel) -> float:
        """Of all that another target has counted as its own."""
        one = np.ones(1, bool)
        colours = (
            self.colours.shares(other.colours.own_votes, one)[0] if self._colour_updates > 1 else self.usual_colours
        )
        return float(combined(colours, self.patches.shares(other.patches.as_patches(), one)[0]))

    def forget_colours(self) -> None:
        """For when the light has changed, which the patches' codes hardly do."""
        self.colours, self.usual_colours, self.latest_colours, self._colour_updates = ColourModel(), 0.5, 0.5, 0

    def learn(self, seen: Appearances, labels: Array, memories: float) -> None:
        """From a frame in which one box is labelled as the target.

        `memories` is the time since the last frame, over the time in which counts fade.
        """
        own, only_own, keep = int(labels.argmax()), labels > 0, math.exp(-memories)
        settling = min(SETTLING, HASTE * memories)  # or at a high rate, whoever passed in front would soon seem usual
        if self._colour_updates:
            share = self.colours.shares(seen.colours.votes, only_own)[own]
            self.usual_colours += (share - self.usual_colours) * max(1 / self._colour_updates, settling)
        if self.updates:
            share = self.patches.shares(seen.patches, only_own)[own]
            self.usual_patches += (share - self.usual_patches) * max(1 / self.updates, settling)
        self.updates, self._colour_updates = self.updates + 1, self._colour_updates + 1
        not_rivals = np.flatnonzero(seen.strong & (labels >= 0))
        rivals = int(seen.strong.sum()) - len(not_rivals)
        self.colours.learn(seen.colours, own, without(seen.colour_total, seen.colours.votes, not_rivals), keep)
        rival_signs = without(seen.sign_total, seen.patches.signs, not_rivals) / rivals if rivals else None
        self.patches.learn(seen.patches, own, rival_signs, keep)
        self.latest_colours = self.colours.shares(seen.colours.votes, only_own)[own]


def combined(colours: Scores | float, patches: Scores | float) -> Scores:
    return np.asarray(colours + PATCH_WEIGHT * (patches - 0.5))


@kernel
def without(total: Array, terms: Array, left_out: Indices) -> Array:
    rest = total.copy()
    for k in left_out:
        rest -= terms[k]
    return rest


@kernel
def label(posterior: Array) -> Array:
    """+1 for a maximum that is surely the target, -1 for one that surely is not, and 0 for the rest."""
    labels = np.zeros(len(posterior), np.int8)
    for k, share in enumerate(posterior):
        labels[k] = 1 if share > SURE else -1 if share < UNLIKELY else 0
    return labels
