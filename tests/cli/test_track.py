import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from codebook.detection.model import PACKAGED
from codebook.imaging.boxes import iou
from harness.programs import HOUGHTRACK, houghtrack, program, refusal, succeed, wait_for
from harness.videos import BLUE, PASSING, encode, film
from tracker.video.clock import Clock
from tracker.video.synthetic import Walker


def rows(*arguments):
    return np.array([line.split(",") for line in succeed("track", *arguments).splitlines()], float)


def follows_the_walker(table, rate=10):
    assert set(table[:, 1]) == {1}
    assert table[:, 0].tolist() == list(range(int(table[0, 0]), 4 * rate + 1))
    assert table[0, 0] <= 0.4 * rate
    return np.mean([iou(row[2:6] - (1, 1, 0, 0), PASSING.truth((row[0] - 1) / rate)[0]) for row in table]) > 0.7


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
        ("ycgco.mp4", {"pixels": "yuv444p", "x264-params": "colormatrix=YCgCo"}),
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
        "cut.npz": (PACKAGED["person"]).read_bytes()[:9000],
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
import numpy, codebook.imaging.boxes as boxes
print(boxes.iou(numpy.ones(4), numpy.ones(4)), boxes.iou.stats.cache_path)
"""
    python = sys.executable
    result = subprocess.run(
        [python, "-c", script], capture_output=True, text=True, env=os.environ | {"HOME": "/dev/null"}
    )
    assert result.stdout == "1.0 None\n", result.stderr


def test_a_kernel_cache_that_a_power_cut_emptied_is_rebuilt(tmp_path):
    script = [
        sys.executable,
        "-c",
        "import numpy, codebook.imaging.boxes as b; print(b.iou(numpy.ones(4), numpy.ones(4)))",
    ]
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


@pytest.mark.parametrize(
    ("change", "options", "zoom"),
    [
        ("scale=640:180,setdar=16/9", [], (1, 0.5)),
        ("scale=320:360,setsar=1", ["--aspect", "16:9"], (0.5, 1)),
        ("transpose=2", ["--rotate", "90"], (1, 1)),
        ("hflip,vflip", ["--rotate", "180"], (1, 1)),
        ("scale=320:360,setdar=16/9,transpose=1", ["--rotate", "270"], (0.5, 1)),
    ],
)
def test_a_squeezed_or_turned_video_is_tracked_in_its_own_pixels_and_drawn_upright(
    tmp_path, passing, change, options, zoom
):
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", passing, "-vf", change, tmp_path / "v.mp4"], check=True)
    table = rows(tmp_path / "v.mp4", *options, "--mot", "/dev/stdout", "--render", tmp_path / "out.mp4")
    table[:, 2:6] = (table[:, 2:6] - (1, 1, 0, 0)) / np.tile(zoom, 2) + (1, 1, 0, 0)
    assert follows_the_walker(table)
    drawn = next(av.open(tmp_path / "out.mp4").decode(video=0)).to_ndarray(format="bgr24")
    assert cv2.absdiff(drawn, PASSING.render(0)).mean() < 6


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.hevc", {"codec": "libx265", "x265-params": "log-level=none:vui-timing-info=0"}),
        ("a.mjpeg", {"codec": "mjpeg", "pixels": "yuvj420p"}),
    ],
)
def test_a_video_without_timing_is_refused_until_its_rate_is_given(tmp_path, name, options):
    video = encode(tmp_path / name, film(PASSING, 7), 7, **options)
    assert "give it as fps" in refusal("track", video)
    (config := tmp_path / "c.toml").write_text(text := f"[cameras.a]\nsource = '{name}'\n")
    assert "give it as fps" in refusal("run", config)
    config.write_text(text + "fps = 7")
    *_, end = map(json.loads, succeed("track", video, "--config", config, "--events", "/dev/stdout").splitlines())
    assert end["time"] == pytest.approx(27 / 7, abs=0.01)


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path, passing):
    retitle = ["-i", passing, "-c", "copy", "-metadata", b"title=caf\xe9", tmp_path / "v.mkv"]
    subprocess.run([program("ffmpeg"), "-v", "error", *retitle], check=True)
    assert follows_the_walker(rows(tmp_path / "v.mkv"))


def test_two_boxes_are_both_followed(passing):
    table = rows(passing, "--box", ",".join(map(str, PASSING.truth(0)[0] + (1, 1, 0, 0))), "--box", "441,26,75,65")
    assert follows_the_walker(table[table[:, 1] == 1])
    assert (table[:, 1] == 2).sum() == 40


def test_no_output_replaces_a_model_a_password_or_the_videos_labels(tmp_path, passing):
    shutil.copyfile(passing, tmp_path / "v.mp4")
    shutil.copyfile(PACKAGED["person"], tmp_path / "m.npz")
    (tmp_path / "c.toml").write_text("[cameras.a]\nsource = 'x'\nmodel = 'm.npz'\npassword_file = 'secret'")
    for name in ("gt.txt", "v.txt", "secret"):
        (tmp_path / name).write_text("1,1,20,20,50,100,1,-1,-1,-1\n")
    for name in ("m.npz", "gt.txt", "v.txt", "secret", "c.toml"):
        assert "would be overwritten" in refusal("track", "v.mp4", "--config", "c.toml", "--mot", name, cwd=tmp_path)
    (tmp_path / "v.txt").unlink()
    for _ in range(2):  # its own rows may be written again
        succeed("track", "v.mp4", "--mot", "v.txt", cwd=tmp_path)


@pytest.mark.parametrize("ending", ["interrupt", "silence"])
def test_the_rows_of_a_stream_are_kept_however_it_ends(tmp_path, rtsp, standing, ending):
    server = rtsp().start()
    player = server.play(standing)
    wait_for(lambda: houghtrack("track", server.url(), "--frames", 1).returncode == 0)
    process = subprocess.Popen(
        [HOUGHTRACK, "track", server.url(), "--mot", "rows.txt", "--events", "/dev/null"], cwd=tmp_path
    )
    wait_for(lambda: list(tmp_path.glob(".draft*")))
    time.sleep(3)
    process.send_signal(signal.SIGINT) if ending == "interrupt" else player.send_signal(signal.SIGSTOP)
    assert process.wait(30) == (0 if ending == "interrupt" else 1)
    assert (tmp_path / "rows.txt").read_text().count("\n") > 5


@pytest.mark.parametrize(("anchor", "crossings"), [("feet", 0), ("head", 1)])
def test_the_anchor_decides_what_crosses_a_line_and_the_render_draws_that(passing, tmp_path, anchor, crossings):
    config, events, video = (tmp_path / name for name in ("c.toml", "events.jsonl", "out.mp4"))
    config.write_text(f'[cameras.a]\nsource = "x"\nanchor = "{anchor}"\nlines.high.points = [[0.5, 0.1], [0.5, 0.6]]')
    succeed("track", passing, "--config", config, "--events", events, "--render", video)
    assert events.read_text().count('"cross"') == crossings
    blue, _, red = cv2.VideoCapture(video).read()[1][180:210, 320].mean(0)
    assert blue > red + 80
