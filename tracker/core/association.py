"""Which sighting is which target. No two targets may take the same one."""

import lap
import numpy as np

from codebook.boxes import Array
from tracker.core import instance
from tracker.core.sightings import Sightings
from tracker.core.target import EVERY, Target

OFFSET = 30.0  # keeps costs positive
RETURNING = 0.08  # how far below its usual share a lost target's may be, in a new one that is taken for it


def assign(odds: Array) -> tuple[Array, Array, Array]:
    """Each target's sighting and each sighting's target, or -1; and each target's posterior over the sightings.

    A pair is made only at odds above 1. What another target took is left out of a posterior.
    """
    _, chosen, owners = lap.lapjv(OFFSET - np.log(odds + 1e-9), extend_cost=True, cost_limit=OFFSET)
    free = odds * ((owners < 0) | (owners == np.arange(len(odds))[:, None]))
    return chosen, owners, free / (free.sum(1, keepdims=True) + 1)


def find_again(target: Target, seen: Sightings, unclaimed: Array) -> int | None:
    """The sighting that is a lost target by its entries and size alone, wherever it is."""
    sized = abs(np.log(seen.boxes[:, 3] / target.box[3])) < 0.4
    shares = instance.shares(target.chances, seen.votes, 1.0 * (unclaimed & seen.strong & sized & (seen.visible > 0.8)))
    return int(shares.argmax()) if target.lessons > 3 and shares.max(initial=0) > target.usual_share - 0.02 else None


def earlier_self(new: Target, targets: list[Target]) -> Target | None:
    """A target that was lost before `new` was born, could have got there, and owns its entries."""
    best, least = None, -RETURNING
    for old in targets:
        if old.id and old.seen_at < new.born and old.lessons > 3 and old.belief > -np.inf:
            gap = new.seen_at - old.seen_at
            was = old.smoother.box(min(gap, 1.0))
            distance = np.hypot(*(new.box[:2] + new.box[2:] / 2 - was[:2] - was[2:] / 2) * (1, 2)) / was[3]
            if distance < 0.5 + 0.6 * min(gap, 4) and abs(np.log(new.box[3] / was[3])) < 0.25 + 0.03 * gap:
                merit = instance.shares(old.chances, new.counts[:1], EVERY)[0] - old.usual_share
                best, least = (old, merit) if merit > least else (best, least)
    return best
