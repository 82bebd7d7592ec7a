"""The tracker's thresholds. Times are in seconds, lengths in the target's own heights, and scores run from 0 to 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    rate: float = 10.0  # frames analysed in a second, at most
    adapt: bool = True  # each target learns which entries are its own
    births: bool = True  # otherwise only what a user points at is followed
    min_size: float = 0.0  # of a reported box's longer side, in heights of the frame
    max_size: float = float("inf")

    # Searching
    blobs_a_second: float = 14.0  # looks at what stands out from the background, at most
    tiles_a_second: float = 25.0  # at most; a camera that moves gets three times as many
    busy_rate: float = 9.0  # how many times a second a tile with unexplained motion is wanted
    sweep: float = 10.0  # how long a tile without motion waits, at least
    candidate_score: float = 0.36  # in a tile, to earn a close-up

    # Detecting
    floor: float = 0.21  # a lower maximum is not noticed
    strong: float = 0.44  # a higher one teaches instance models, hides what is behind it, and can end a hidden spell
    glance: float = 0.2  # for how long a lone target may go by its own colours, with no close-up
    glance_score: float = 0.6  # if its last detection scored so much

    # Starting and confirming. A target's confidence is the sum of its detections' scores, each less a penalty.
    birth_score: float = 0.54
    birth_support: float = 0.22  # the exemplar detector's QD, as a share of the patches in a box
    penalty_tentative: float = 0.52
    penalty_confirmed: float = 0.41
    penalty_if_still: float = 0.08  # more for what has never moved, like a post
    bonus_if_foreground: float = 0.1  # less, and a lower birth score, for what stands out from the background
    penalty_if_small: float = 0.25  # more for each octave by which it has too few pixels
    penalty_if_missed: float = 0.3  # for a frame in which a tentative target is not detected
    confirming_confidence: float = 0.2
    greatest_confidence: float = 1.5
    least_confidence_tentative: float = -0.2  # at which a target ends
    least_confidence_confirmed: float = -0.5

    # Associating
    miss_density: float = 0.033  # the evidence that a detection must beat, or the target counts as missed
    appearance_gain: float = 23.0  # log-odds for a whole unit of instance share
    memory: float = 3.2  # over which an instance model's counts fade

    # Losing
    report_exposed: float = 0.16  # for how long it is reported unseen with nobody in front of it
    report_covered: float = 1.2  # and behind somebody
    watch: float = 1.6  # for how long it keeps its close-up
    keep: float = 8.0  # for how long it can be found again, with its id


ONE_TARGET = Settings(rate=60, births=False, glance=0)
