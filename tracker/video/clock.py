"""Steady time from timestamps that may jump, go back or be missing."""

LONGEST_STEP = 10.0  # seconds between two frames; more is taken for a jump of the source's clock


class Clock:
    def __init__(self, rate: float) -> None:
        self.time = 0.0
        self._usual = 1 / rate
        self._stamp: float | None = None
        self._started = False

    def tick(self, stamp: float | None) -> float:
        """The next frame's time. A step that cannot be true is replaced by the usual one."""
        step = self._usual
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp <= LONGEST_STEP:
            step = stamp - self._stamp
            self._usual += (min(step, 2 * self._usual) - self._usual) / 8
        self.time += step * self._started
        self._stamp, self._started = stamp, True
        return self.time
