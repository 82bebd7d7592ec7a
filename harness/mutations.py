"""Seeded damage to config, model and scene files. Each must work, or be refused with an InputError."""

import io
import json
import re
import time
from dataclasses import replace

import numpy as np

from codebook.detection.exemplars import Exemplars
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.picture import Picture
from harness.videos import STANDING
from tracker.config import loading as config
from tracker.config.planning import Models, make_plans
from tracker.core.scale_prior import ScalePrior
from tracker.core.settings import Settings
from tracker.core.tamper import TamperDetector
from tracker.daemon import scene_store
from tracker.events.counter import Counter
from tracker.events.places import Places
from tracker.pipeline import Pipeline

CONFIG = b"""publish = {bind = "tcp://127.0.0.1:5555", open = false}
control.bind = "ipc://control"
web = {bind = "127.0.0.1:8555", password = "x"}
mqtt = {host = "localhost", port = 1883}
state = {folder = "state", keep_days = 7.5}
[cameras.yard]
source = "rtsp://admin:secret@127.0.0.1:554/stream"
model = ["person"]
rate = 10
rotate = 90
aspect = "4:3"
fps = 7.5
lines.gate.points = [[0.4, 0.0], [0.4, 1.0]]
zones.door = {points = [[0.1, 0.1], [0.9, 0.1], [0.5, 1.0]], linger = 0.1, classes = ["person"]}
masks.tv.points = [[0.8, 0.1], [0.9, 0.1], [0.9, 0.2]]
ground = {points = [[0.4, 0.2], [0.6, 0.2], [1, 1], [0, 1]], metres = [[0, 9], [4, 9], [4, 0], [0, 0]]}
"""
WORDS = [
    b"nan",
    b"-inf",
    b"1e999",
    b"-1",
    b"0",
    b"9" * 30,
    b"[]",
    b"{}",
    b'""',
    b'"\\u0000"',
    b"true",
    b"1979-05-27",
    b"\xff",
]
PICTURE = Picture.from_bgr(replace(STANDING, size=(192, 128)).render(0))


def damage_bytes(data, random):
    at, span = random.integers(len(data)), random.integers(1, 9)
    flipped = bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 : at + span]
    middle = [b"", flipped, random.bytes(span), data[at : at + span] * 2][random.integers(4)]
    return data[:at] + middle + (b"" if random.random() < 0.1 else data[at + span :])


def damage_text(data, random):
    if random.random() < 0.4:
        return damage_bytes(data, random)
    values = list(re.finditer(rb'"[^"]*"|\b[\d.]+\b|false|\[[^][]*]', data))
    start, stop = values[random.integers(len(values))].span()
    return data[:start] + WORDS[random.integers(len(WORDS))] + data[stop:]


def damage_archive(data, random):
    """Either the file itself, or what is inside it, under a checksum that is right."""
    if random.random() < 0.25:
        return damage_bytes(data, random)
    arrays, out = dict(np.load(io.BytesIO(data))), io.BytesIO()
    name = list(arrays)[random.integers(len(arrays))]
    array, how = arrays.pop(name), random.integers(6)
    if name in ("header", "descriptor") and how:
        raw = array.tobytes()  # a graph's structure comes before its weights
        raw = damage_text(raw, random) if name == "header" else damage_bytes(raw[:1500], random) + raw[1500:]
        arrays[name] = np.frombuffer(raw, np.uint8)
    elif how:
        noise = np.frombuffer(random.bytes(array.nbytes), array.dtype).reshape(array.shape)
        arrays[name] = [array[: len(array) // 2], array.astype(object), array.ravel(), array * 0, noise][how - 1]
    np.savez(out, **arrays)
    return out.getvalue()


def track(models, places=None, priors=None):
    pipeline = Pipeline(models, Settings(), Counter(places or Places()), True, priors)
    for step in range(3):
        tracks, events = pipeline.step(PICTURE, step / 10)
        json.dumps([events, *map(pipeline.describe, tracks)], allow_nan=False)
    return pipeline


def try_many(kind, count, folder):
    """How many worked, and the longest that any took."""
    path, person, models = folder / kind, Model.load(), Models()
    if kind == "model":
        kept = person.exemplars
        replace(
            person,
            exemplars=Exemplars(kept.codes[::20], kept.boxes[::20], kept.background[::20]),
            examples=person.examples[:5],
        ).save(path)
    elif kind == "scene":
        scene_store.save(path, scene_store.Scene({"person": ScalePrior()}, TamperDetector().edges, "source"))
    original, worked, slowest = CONFIG if kind == "config" else path.read_bytes(), 0, 0.0
    for seed in range(count):
        path.write_bytes((damage_text if kind == "config" else damage_archive)(original, np.random.default_rng(seed)))
        start = time.process_time()
        try:
            if kind == "config":
                for plan in make_plans(config.load(path), models, try_files=False).values():
                    track([models[file] for file in plan.models], plan.places)
            elif kind == "model":
                track([Model.load(path)])
            else:
                priors, edges, _ = scene_store.load(path)
                TamperDetector(edges).observe(track([person], priors=priors).tracker.difference.thumbnail, 1.0)
            worked += 1
        except InputError:
            pass
        slowest = max(slowest, time.process_time() - start)
    return worked, slowest
