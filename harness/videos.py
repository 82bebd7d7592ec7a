"""Rendered scenes, and video files of them."""

import av
import numpy as np

from tracker.video.synthetic import SyntheticScene, Walker

RED, BLUE, YELLOW = (45, 45, 170), (150, 90, 30), (40, 170, 200)
PASSING = SyntheticScene((Walker(((0, 0.2, 0.8), (4, 0.8, 0.8)), 0.4, RED),), 4)
STANDING = SyntheticScene((Walker(((0, 0.3, 0.8), (1e6, 0.3, 0.8)), 0.4, RED),), 4)


def film(stage, rate=10):
    return (stage.render(n / rate) for n in range(round(stage.seconds * rate)))


def encode(path, images, rate=10, codec="libx264", pixels="yuv420p", rotation=0, **options):
    quick = {"preset": "ultrafast", "g": "10"} if codec.startswith("libx") else {}
    quick |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate, quick | options, pix_fmt=pixels, bit_rate=3_000_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            if not stream.cctx.is_open:
                stream.cctx.height, stream.cctx.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")))
        container.mux(stream.encode())
    return path
