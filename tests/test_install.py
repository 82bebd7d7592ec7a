"""Installing as users do: outside the checkout, and without the lock file. It needs the package index."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.daemon import Running
from harness.programs import ROOT, program

PYTHON = (ROOT / ".python-version").read_text().strip()


@pytest.mark.skipif(not os.environ.get("HOUGHTRACK_TEST_INSTALLS"), reason="slow; set HOUGHTRACK_TEST_INSTALLS=1")
@pytest.mark.parametrize(("source", "versions"), [("git", "highest"), ("wheel", "lowest-direct")])
def test_an_install_publishes_the_tracks_of_a_video(tmp_path, passing, source, versions):
    def uv(*arguments):
        subprocess.run([program("uv"), "--no-config", "-q", *arguments], cwd=tmp_path, check=True)

    uv("venv", "--python", PYTHON, "env")
    if source == "wheel":
        uv("build", "--wheel", "-o", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    # Only what is named here counts as direct, so the project's own bounds are named too.
    bounds = ["-r", ROOT / "pyproject.toml"] if versions == "lowest-direct" else []
    uv("pip", "install", "--python", "env/bin/python", "--resolution", versions, *bounds, package)
    footage, command = os.environ.get("HOUGHTRACK_FOOTAGE"), [tmp_path / "env/bin/houghtrack"]
    video = Path(footage, "fixed/TUD-Stadtmitte/video.mp4") if footage else passing
    camera = f'[cameras.a]\nsource = "{video}"\nloop = true\nlines.gate.points = [[0.5, 0], [0.5, 1]]'
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": ""}
    with closing(Running(tmp_path, camera, command=command, env=env)) as daemon:
        assert daemon.until("tracks/a", lambda body: body["tracks"], 400)["tracks"][0]["class"] == "person"
        daemon.until("events/a", lambda body: body["type"] == "cross")
        assert (daemon.stop(), "Warning" in daemon.log) == (0, False), daemon.log
    (tmp_path / "bad.json").write_text('{"images": [' * 9999)
    refused = subprocess.run([*command, "train", "bad.json", "-o", "m"], cwd=tmp_path, capture_output=True, text=True)
    assert refused.stderr.startswith("houghtrack: bad.json: is not valid JSON")
    (site,) = tmp_path.glob("env/lib/python3.*/site-packages")
    assert ((site / "tracker/web/static/page.js").is_file(), (site / "recipes").exists()) == (True, False)
    shutil.rmtree(tmp_path / "env")


def test_the_unit_is_valid_and_well_guarded(tmp_path):
    unit, text = tmp_path / "houghtrack.service", (ROOT / "systemd/houghtrack.service").read_text()
    unit.write_text(text.replace("/opt/houghtrack/bin/houghtrack", "/bin/true"))
    verified = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, "houghtrack" in verified.stderr) == (0, False), verified.stderr
    rated = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], capture_output=True
    )
    assert rated.returncode == 0, rated.stdout
