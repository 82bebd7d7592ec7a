"""The tracker's thresholds. Times are in seconds, lengths in the target's own heights, and scores run from 0 to 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    rate: float = 10.0  # frames analysed in a second, at most
    adapt: bool = True  # each target learns which entries are its own
    births: bool = True  # otherwise only what a user points at is followed

    # Searching
    tiles_a_second: float = 25.0  # at most; a camera that moves gets three times as many
    busy_rate: float = 9.0  # how often a tile with unexplained motion is wanted
    sweep: float = 10.0  # how long a tile without motion waits, at least
    candidate_score: float = 0.36  # in a tile, to earn a close-up

    # Seeing
    floor: float = 0.21  # a lower maximum is not noticed
    strong: float = 0.44  # a higher one teaches instance models, hides what is behind it, and can end a hidden spell
    glance: float = 0.2  # for how long a lone target may go by its own colours, with no close-up
    glance_score: float = 0.6  # if its last sighting scored so much

    # Being born and believed. Belief is the sum of each sighting's score less a doubt.
    birth_score: float = 0.54
    birth_hypotheses: float = 0.22  # the exemplar detector's QD, as a share of the patches in a box
    doubt_before: float = 0.52  # until it is confirmed
    doubt_after: float = 0.41
    doubt_if_still: float = 0.08  # more for what has never moved, like a post
    doubt_if_small: float = 0.25  # more for each octave by which it has too few pixels
    confirming_belief: float = 0.2
    greatest_belief: float = 1.5

    # Being matched
    unseen_density: float = 0.033  # the evidence that a maximum must beat
    keenness: float = 23.0  # log-odds for a whole unit of instance share
    memory: float = 3.2  # of an instance model

    # Being hidden
    report_exposed: float = 0.16  # for how long it is reported unseen with nobody in front of it
    report_covered: float = 1.2  # and behind somebody
    watch: float = 1.6  # for how long it keeps its close-up
    keep: float = 8.0  # for how long it can be found again, with its id


ONE_TARGET = Settings(rate=60, births=False, glance=0)
