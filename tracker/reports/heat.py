"""Where tracks went."""

import math
import sqlite3

import msgpack
import numpy as np

from codebook.arrays import Array
from tracker.reports.periods import WITHIN, Span

MAX_PATHS = 30_000  # an even sample of more is drawn
HEAT_SHAPE = 90, 160


def heat_maps(database: sqlite3.Connection, span: Span) -> dict[str, Array]:
    """For each camera, how many tracks passed through each part of its picture."""
    ids = [number for (number,) in database.execute(f"SELECT id FROM events WHERE type = 'end' AND {WITHIN}", span)]
    every, maps = max(1, math.ceil(len(ids) / MAX_PATHS)), dict[str, Array]()
    chosen = np.random.default_rng(0).permutation(ids)[::every]
    for number in np.sort(chosen).tolist():
        for camera, body in database.execute("SELECT camera, body FROM events WHERE id = ?", (number,)):
            path = np.reshape(msgpack.unpackb(body)["path"], (-1, 2)) * HEAT_SHAPE[::-1]
            if not len(path):  # its process died
                continue
            walked = np.append(0, abs(np.diff(path, axis=0)).max(1).cumsum())
            xs, ys = (np.interp(np.arange(walked[-1] + 1), walked, path[:, axis]).astype(int) for axis in (0, 1))
            if camera not in maps:
                maps[camera] = np.zeros(HEAT_SHAPE)
            maps[camera][ys.clip(0, HEAT_SHAPE[0] - 1), xs.clip(0, HEAT_SHAPE[1] - 1)] += every
    return maps
