"""A state folder as a month of use would leave it."""

import time
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from codebook.imaging.picture import Picture
from tracker.alerts.store import Alert, AlertStore, new_id
from tracker.events import log_file, log_rows
from tracker.learning import lessons
from tracker.protocol.messages import compose
from tracker.video import drawing
from tracker.video.demo import DEMO

DAYS = 30


def write_log(path: Path, cameras: int, events: int) -> Path:
    """Each track starts, crosses `gate`, visits `till` and ends."""
    random, now, bodies = np.random.default_rng(0), time.time(), []
    paths = (random.uniform(0.3, 0.7, (99, 1, 2)) + random.normal(0, 0.02, (99, 32, 2)).cumsum(1)).round(3).tolist()
    with closing(log_file.connect_to_write(path)) as database, database:
        for track, began in enumerate(np.sort(random.uniform(now - DAYS * 86400, now - 100, events // 5)).tolist()):
            stay, visit = round(random.uniform(1, 60), 2), {"zone": "till", "visit": f"v-{track}", "occupancy": 1}
            way, name = ("forward", "backward")[random.random() < 0.4], ("person", "vehicle")[random.random() < 0.2]
            life = [
                (0, {"type": "start"}),
                (1, {"type": "cross", "line": "gate", "direction": way, "speed": stay / 10}),
                (2, {"type": "enter"} | visit),
                (2 + stay, {"type": "leave", "duration": stay} | visit),
                (3 + stay, {"type": "end", "duration": 3 + stay, "path": paths[track % 99]}),
            ]
            for step, (later, fields) in enumerate(life, 1):
                head = "events", f"c{track % cameras}", "0" * 16, 5 * (track // cameras) + step, began + later
                bodies.append(compose(*head, frame=1, track=track, **fields, **{"class": name}).body)
            if len(bodies) >= 10_000 or track == events // 5 - 1:
                log_rows.append(database, bodies, 0)
                bodies = []
    return path


def write_alerts(folder: Path, count: int) -> None:
    store, jpeg, now = AlertStore(folder), drawing.jpeg(DEMO.render(5)), time.time()
    folder.mkdir()
    for moment in np.linspace(now - 86400, now, count).tolist():
        alert = Alert(id=new_id(moment), rule="a", camera="c0", time=moment, text="person entered till")
        store.file(alert.id, ".json").write_bytes(msgspec.json.encode(alert))
        store.file(alert.id, ".jpg").write_bytes(jpeg)


def write_lessons(path: Path, count: int, picture: Picture) -> None:
    """Boxes of nothing, along the top of the picture."""
    width, height = picture.source_size
    boxes = [(0.9 * width * n / count, 0, 0.06 * width, 0.25 * height) for n in range(count)]
    lessons.save(path, [lessons.Lesson.of(picture, box, None) for box in boxes])
