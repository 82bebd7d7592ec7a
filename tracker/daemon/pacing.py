"""What to leave out when frames come faster than they can be analysed.

A burst after a stall in the network is worked off whole, so that nothing goes uncounted. Only a backlog that lasts
means that the processor is too slow, and from then on results are kept fresh by skipping.
"""

import math

FRESH = 0.15  # seconds that a frame may wait, and still count as on time
CATCH_UP = 3.0  # seconds that a backlog may last before frames go unanalysed
DECODING_TOO = 2.0  # and how much longer, before they go undecoded too
CALM = 5.0  # seconds without a skip, after which a backlog gets its time again
LONGEST_GAP = 0.6  # seconds between analysed frames, however far behind


class Pacing:
    def __init__(self, now: float) -> None:
        self.skipped_at = -math.inf
        self._on_time_at = self._analysed_at = now
        self._behind = 0.0  # for how long, beyond what the source's own bursts explain
        self._late = self._dropping = False

    def decodes(self, now: float, received: float, more_waiting: bool, key: bool, segment: float = 0.0) -> bool:
        """Call for each packet. Once one is dropped, so are all before a key frame that is on time."""
        self._late = now - received > FRESH and more_waiting
        if not self._late:
            self._on_time_at = now
        self._behind = now - self._on_time_at - segment
        self._dropping = self._behind > CATCH_UP + DECODING_TOO or (self._dropping and not key)
        if self._dropping:
            self.skipped_at = now
        return not self._dropping

    def analyses(self, now: float) -> bool:
        """Call for each frame of the latest packet that is due."""
        overloaded = self._behind > CATCH_UP or now - self.skipped_at < CALM
        if self._late and overloaded and now - self._analysed_at < LONGEST_GAP:
            self.skipped_at = now
            return False
        self._analysed_at = now
        return True
