import json
import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from codebook.boxes import overlap
from codebook.model import PACKAGED
from tests.support import BLUE, HOUGHTRACK, PASSING, encode, film, houghtrack, refusal, succeed, wait_for
from tracker.video.clock import Clock
from tracker.video.stage import Walker


def rows(*arguments):
    return np.array([line.split(",") for line in succeed("track", *arguments).splitlines()], float)


def follows_the_walker(table, rate=10):
    assert set(table[:, 1]) == {1}
    assert table[:, 0].tolist() == list(range(int(table[0, 0]), 4 * rate + 1))
    assert table[0, 0] <= 0.4 * rate
    return np.mean([overlap(row[2:6] - (1, 1, 0, 0), PASSING.truth((row[0] - 1) / rate)[0]) for row in table]) > 0.7


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", {"codec": "libx265", "pixels": "yuv420p10le"}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj422p"}),
        ("b.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
        ("c.avi", {"codec": "rawvideo", "pixels": "bgr24"}),
        ("d.avi", {"codec": "rawvideo", "pixels": "yuyv422"}),
        ("a.webm", {"codec": "libvpx", "deadline": "realtime"}),
        ("a.h264", {}),
        ("-hof: 100%d #1 é?.mp4", {"pixels": "yuv444p"}),
        *[("turned.mp4", {"rotation": angle}) for angle in (90, 180, 270)],
    ],
)
def test_codec_pixel_format_orientation_and_name_make_no_difference(tmp_path, passing, name, options):
    images = (np.rot90(image, -options.get("rotation", 0) // 90) for image in film(PASSING))
    table, usual = rows(encode(tmp_path / name, images, **options)), rows(passing)
    assert follows_the_walker(table)
    assert abs(table[-30:, 2:6] - usual[-30:, 2:6]).mean() < 2.5


def test_a_folder_of_images_plays_in_natural_order(tmp_path):
    for n, image in enumerate(film(PASSING)):
        cv2.imwrite(tmp_path / f"frame {n}.JPG", image)
    assert follows_the_walker(rows(tmp_path))


def test_frames_between_analysed_ones_are_coasted_and_the_result_repeats(tmp_path):
    video = encode(tmp_path / "fast.mp4", film(PASSING, 30), 30)
    assert follows_the_walker(table := rows(video), 30)
    assert np.array_equal(rows(video, "--frames", 50), table[table[:, 0] <= 50])  # no frame's result uses a later frame


def test_box_follows_that_target_alone(tmp_path):
    stage = replace(PASSING, walkers=(*PASSING.walkers, Walker(((0, 0.8, 0.84), (4, 0.2, 0.84)), 0.42, BLUE)))
    start = PASSING.truth(0)[0] + (1, 1, 0, 0)
    table = rows(encode(tmp_path / "two.mp4", film(stage)), "--box", ",".join(map(str, start)))
    assert follows_the_walker(table)
    assert table[0, :6] == pytest.approx([1, 1, *start], abs=0.1)


def test_render_draws_tracks_and_votes(tmp_path, passing):
    succeed("track", passing, "--render", tmp_path / "out.mp4", "--votes", "--frames", 20)
    images = [frame.to_ndarray(format="gray") for frame in av.open(tmp_path / "out.mp4").decode(video=0)]
    assert (len(images), images[0].shape) == (20, (360, 3 * 640))
    x, y, w, h = PASSING.truth(1.9)[0]
    for panel in np.hsplit(images[-1][40:], 3)[1:]:
        assert cv2.minMaxLoc(cv2.blur(panel, (9, 9)))[3] == pytest.approx((x + w / 2, y + h / 2 - 40), abs=20)


def test_events_are_written_for_a_file(tmp_path, passing):
    (tmp_path / "c.toml").write_text("[cameras.a]\nsource = 'x'\nlines.gate.points = [[0.5, 0], [0.5, 1]]")
    succeed("track", passing, "--config", tmp_path / "c.toml", "--events", tmp_path / "e.jsonl")
    start, cross, end = map(json.loads, (tmp_path / "e.jsonl").read_text().splitlines())
    assert (start["type"], end["type"], cross["line"], cross["direction"]) == ("start", "end", "gate", "forward")
    assert 2 <= cross["time"] <= 2.4


def test_bad_input_gives_one_line_and_leaves_the_old_output(tmp_path, passing):
    out = tmp_path / "out.txt"
    out.write_text("old")
    for name, content in {
        "notes.txt": b"some notes\n" * 999,
        "empty.mp4": b"",
        "cut.mp4": passing.read_bytes()[:9000],
        "cut.npz": (PACKAGED / "person.npz").read_bytes()[:9000],
    }.items():
        (tmp_path / name).write_bytes(content)
    for arguments, cause in [
        (["gone.mp4"], "gone.mp4: No such file"),
        (["notes.txt"], "notes.txt: is not a video"),
        (["empty.mp4"], "empty.mp4: is empty"),
        (["cut.mp4"], "cut.mp4: is not a video"),
        (["/dev/video99"], "/dev/video99: No such file"),
        ([passing, "--model", "cut.npz"], "cut.npz: is cut off"),
        ([passing, "--box", "1,2,3"], "four numbers"),
        ([passing, "--box", "900,2,30,30"], "lie in the 640x360"),
        ([passing, "--render", "nowhere/x.mp4"], "cannot be written"),
        (["out.txt"], "would be overwritten"),
    ]:
        assert cause in refusal("track", *arguments, "--mot", out, cwd=tmp_path)
    assert "gone.mp4: No such file" in refusal("run", "--source", "gone.mp4", cwd=tmp_path)
    assert out.read_text() == "old"
    assert not list(tmp_path.glob(".*"))


def test_an_interrupted_run_leaves_no_file(tmp_path, passing):
    process = subprocess.Popen(
        [HOUGHTRACK, "track", "demo:", "--mot", "a.txt", "--render", "a.mp4", "--votes"], cwd=tmp_path
    )
    wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) != 0
    assert not list(tmp_path.iterdir())


def test_oversized_input_is_refused_under_a_cap_on_memory_and_time(tmp_path, passing):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (900 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "wide.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n" + bytes(999))
    (tmp_path / "wide.pgm").write_bytes(b"P5 30000 30000 255\n" + bytes(999))
    np.savez_compressed(tmp_path / "bomb.npz", header=np.zeros(300 << 20, np.uint8))
    for arguments, cause in [
        (["track", "wide.y4m"], "limit of 35 megapixels"),
        (["detect", "person", "wide.pgm"], "too large"),
        (["track", passing, "--model", "bomb.npz"], "limit of 256 MB"),
        (["check", "/dev/zero"], "limit of 1 MB"),
    ]:
        assert cause in refusal(*arguments, cwd=tmp_path, preexec_fn=cap)


def test_kernels_work_with_no_writable_folder(tmp_path):
    script = """
import tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse  # how Numba tries a folder; the tests may run as root, whom no mode stops
import numpy, codebook.boxes as boxes
print(boxes.overlap(numpy.ones(4), numpy.ones(4)), boxes.overlap.stats.cache_path)
"""
    python = sys.executable
    result = subprocess.run(
        [python, "-c", script], capture_output=True, text=True, env=os.environ | {"HOME": "/dev/null"}
    )
    assert result.stdout == "1.0 None\n", result.stderr


def test_a_kernel_cache_that_a_power_cut_emptied_is_rebuilt(tmp_path):
    script = [sys.executable, "-c", "import numpy, codebook.boxes as b; print(b.overlap(numpy.ones(4), numpy.ones(4)))"]
    for pattern in ("*.nbc", "*.nbi", "none"):
        assert subprocess.check_output(script, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) == b"1.0\n"
        assert [path.write_bytes(b"") for path in tmp_path.rglob(pattern)] or pattern == "none"


def test_a_video_that_breaks_off_is_tracked_and_said_to(tmp_path):
    whole = encode(tmp_path / "a.avi", film(PASSING), codec="mjpeg", pixels="yuvj420p").read_bytes()
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) // 2])
    result = houghtrack("track", tmp_path / "a.avi")
    assert result.stdout.count("\n") > 10
    assert "of its 40 frames" in result.stderr


@pytest.mark.parametrize("fault", [{5: 9000.5}, {n: (n - 5) / 10 for n in range(5, 12)}, {0: None, 5: None}, {5: 0.4}])
def test_wild_timestamps_leave_time_steady(fault):
    clock = Clock(10)
    times = [clock.tick(fault.get(n, n / 10)) for n in range(12)]
    assert times == pytest.approx(np.arange(12) / 10, abs=0.11)
    assert np.diff(times).min() > 0.05
