"""The tracker's time with instance adaptation on and off: python -m benchmarks.adaptation VIDEO ...

Both trackers get each frame in turn, so that the machine's changes of speed touch them alike.
"""

import sys
import time
from pathlib import Path

from benchmarks.measuring import row
from codebook.detection.model import Model
from tracker.core.settings import Settings
from tracker.core.tracker import Tracker
from tracker.video import address, opening
from tracker.warm_up import warm_up


def main(videos: list[str]) -> None:
    warm_up(models := [Model.load()], False)
    row("video", "on, ms a frame", "off")
    for video in videos:
        spent, frames = {True: 0.0, False: 0.0}, 0
        for order in ((True, False), (False, True)):
            trackers = {adapt: Tracker(models, Settings(adapt=adapt)) for adapt in order}
            for moment, frame in opening.open_source(address.parse(video)).frames():
                frames += 1
                for adapt, tracker in trackers.items():
                    start = time.thread_time()
                    if tracker.due(moment):
                        tracker.step(frame.picture(), moment)
                    spent[adapt] += time.thread_time() - start
        row(Path(video).parent.name, *(1000 * seconds / frames for seconds in spent.values()))


if __name__ == "__main__":
    main(sys.argv[1:])
