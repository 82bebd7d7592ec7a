"""Which frames are left out, and which time they are given, against a simulated processor and network."""

import numpy as np
import pytest

from tracker.daemon.feed import Timetable
from tracker.daemon.pacing import Pacing

STAMPS = np.arange(0, 120, 0.1)


def simulate(arrivals, decoding, analysing, segment=0.0):
    """The age of each frame's result, or NaN if it was skipped. A key frame comes every 10 s."""
    pacing, now, ages = Pacing(0), 0.0, np.full(len(arrivals), np.nan)
    for n, received in enumerate(arrivals):
        now = max(now, received)
        if pacing.decodes(now, received, (arrivals[n + 1 :] <= now).any(), n % 100 == 0, segment):
            now += decoding
            if pacing.analyses(now):
                now += analysing
                ages[n] = now - received
    return ages


def test_a_burst_after_a_stall_is_worked_off_whole():
    stalled = np.where(STAMPS % 15 < 2, STAMPS - STAMPS % 15 + 2, STAMPS)
    assert not np.isnan(simulate(stalled, 0.02, 0.03)).any()


def test_segments_are_worked_off_whole_even_on_a_slow_processor():
    assert not np.isnan(simulate(6 * (STAMPS // 6 + 1), 0.04, 0.05, segment=20)).any()


def test_a_processor_that_cannot_keep_up_skips_and_stays_fresh():
    ages = simulate(STAMPS, 0.02, 0.2)[100:]
    assert np.nanmax(ages) < 0.6
    assert 0.3 < np.isfinite(ages).mean() < 0.45


def test_one_that_cannot_even_decode_falls_no_further_behind():
    ages = simulate(STAMPS, 0.15, 0.05)
    assert np.nanmax(ages) < 3
    assert np.isfinite(ages[-100:]).any()


def test_late_packets_get_the_time_at_which_they_were_due():
    def errors(arrival):
        table = Timetable()
        return np.array([table.due(stamp, arrival(stamp)) - stamp for stamp in STAMPS])

    assert errors(lambda stamp: 50 + (max(stamp, 13) if stamp > 10 else stamp)) == pytest.approx(50)
    assert errors(lambda stamp: 1.005 * stamp) == pytest.approx(0.005 * STAMPS, abs=0.06)  # a slow clock
    assert errors(lambda stamp: stamp + (3 if stamp > 10 else 0))[210:] == pytest.approx(3)  # a lasting delay
