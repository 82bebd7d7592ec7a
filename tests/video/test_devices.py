"""A local camera, through FFmpeg's own V4L2 code."""

import subprocess
import sys

from harness.videos import STANDING
from tests.video.mock_v4l2 import MockCamera

READER = """
import sys
from itertools import islice
from tracker.video.address import Address
from tracker.video.opening import open_source
from tracker.video.options import SourceOptions
from tracker.video.source import SourceError

def connect():
    return open_source(Address("device", "the device", sys.argv[1]), SourceOptions(timeout=2)).packets

packets = connect()
kept = list(islice(packets, 5))
print("read", flush=True)
try:
    kept += packets
except SourceError as error:
    print(error, flush=True)
input()
print([frame.picture().source_size for packet in kept[:5] + [next(connect())] for frame in packet.decode()])
"""


def test_the_format_is_kept_a_stall_is_noticed_and_packets_outlive_the_device(tmp_path, stack):
    camera = MockCamera(tmp_path / "video0", STANDING)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    reader = camera.launch(["timeout", "-s", "KILL", "60", sys.executable, "-c", READER, camera.path], **pipes)
    assert (reader.stdout.readline(), camera.format) == ("read\n", b"MJPG")
    camera.stalled = True
    assert reader.stdout.readline() == "the device: did not answer in time\n"
    camera.stalled = False
    assert (reader.communicate("\n")[0], reader.returncode, camera.starts) == (f"{[(640, 360)] * 6}\n", 0, 2)
