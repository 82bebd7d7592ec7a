"""The tracker's thresholds. Times are in seconds, lengths in the target's own heights, and scores run from 0 to 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    rate: float = 10.0  # frames analysed in a second, at most
    adapt: bool = True  # each target learns which entries are its own
    births: bool = True  # otherwise only what a user points at is followed
    max_targets: int = 256  # of each class
    min_size: float = 0.0  # of a reported box's longer side, in heights of the frame
    max_size: float = float("inf")

    # Searching
    blobs_a_second: float = 14.0  # looks at what stands out from the background, at most
    tiles_a_second: float = 25.0  # at most
    busy_rate: float = 9.0  # how many times a second a tile with unexplained motion is wanted
    sweep: float = 10.0  # how long a tile without motion waits, at least

    # Detecting
    floor: float = 0.15  # a lower maximum is not noticed
    weak: float = 0.26  # a lower one earns no close-up, and can only go on with a target that predicts it well
    strong: float = 0.36  # a higher one teaches instance models, hides what is behind it, and can end a hidden spell
    glance: float = 0.2  # for how long a lone target may go by its own colours, with no close-up

    # Judging. A detection's score is adjusted by these.
    exemplars: bool = True  # otherwise everything counts as having the usual support
    verdicts_a_second: float = 8.0  # of the exemplars, at most, beside those that start a target
    support_weight: float = 0.22  # for the exemplars' full support; against them it can lose several times as much
    bonus_if_foreground: float = 0.3  # for what stands out from the background
    penalty_if_small: float = 0.6  # for each octave by which it has too few pixels
    penalty_if_crowded: float = 0.18  # for what other targets overlap

    # Starting and confirming. A target's confidence adds up by how much its adjusted scores beat those that it needs.
    birth_score: float = 0.5  # that it needs to start, and until it is confirmed
    keeping_score: float = 0.41  # and afterwards
    penalty_if_missed: float = 0.3  # for a frame in which a tentative target is not detected
    confidence_if_moving: float = 0.15  # that it starts with, if its pixels move as one
    confirming_confidence: float = 0.2
    greatest_confidence: float = 1.5
    least_confidence: float = -0.35  # at which a target ends

    # Associating
    miss_density: float = 0.022  # the evidence that a detection must beat, or the target counts as missed
    sudden_chance: float = 0.06  # that a target changes its speed or shape at once, from one frame to the next
    leftover_overlap: float = 0.4  # the IoU from which a missed target takes a detection that nothing else wants
    appearance_gain: float = 23.0  # log-odds for a whole unit of instance share
    own_gain: float = 100.0  # the same, between the cells of a target's own voting image
    own_clarity: float = 0.6  # the part of its usual share above one half that a peak of its own votes must keep
    own_gap: float = 0.35  # for how long unseen it may still be found by such a peak
    memory: float = 3.2  # over which an instance model's counts fade

    # Losing
    report_exposed: float = 0.12  # for how long it is reported unseen with nobody in front of it
    report_covered: float = 1.2  # and behind somebody
    watch: float = 1.6  # for how long it keeps its close-up
    keep: float = 8.0  # for how long it can be found again, with its id


# With no other targets to claim them, those who pass in front would be taken for it, so it is held to its course.
ONE_TARGET = Settings(rate=60, births=False, glance=0, miss_density=0.18, sudden_chance=0, leftover_overlap=1)
