"""Ten minutes of an empty scene with sensor noise, at 25 frames a second: false tracks, and cost beyond decoding."""

import cv2
import numpy as np

from benchmarks.measuring import command, decoding, row, scratch
from harness.videos import encode
from tracker.video.synthetic import SyntheticScene

CLIP, REPEATS = 100, 150


def main() -> None:
    row("picture", "Mbit/s", "tracks", "decoding ms", "`track` ms", "on top")
    for size, bits in (((640, 360), 1), ((1920, 1080), 4)):
        scene, random = SyntheticScene((), 0, size).render(0), np.random.default_rng(0)
        images = (cv2.add(scene, random.integers(0, 8, scene.shape, np.uint8)) for _ in range(CLIP))
        with scratch() as folder:
            options = {"preset": "veryfast", "g": "50", "bf": "0", "b": f"{bits}M"}
            video = encode(folder / "empty.h264", images, 25, **options)
            video.write_bytes((clip := video.read_bytes()) * 20)
            alone = decoding(video)
            video.write_bytes(clip * REPEATS)
            seconds = command("track", video, "--mot", folder / "rows")[0] - command("track", video, "--frames", 1)[0]
            whole, ids = 1000 * seconds / (CLIP * REPEATS), {line.split(",")[1] for line in (folder / "rows").open()}
            row(f"{size[1]}p", len(clip) * 8 / 4e6, len(ids), alone, whole, f"{whole / alone - 1:.0%}")


if __name__ == "__main__":
    main()
