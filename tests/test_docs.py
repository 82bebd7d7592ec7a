"""The docs' own examples are run, and their tables are checked against the code."""

import re
import subprocess
import sys

import cv2
import pytest

from harness.programs import ROOT
from tests import carts
from tracker.config import loading as config
from tracker.config import schema
from tracker.protocol import bodies


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found, f"{page} has no {language} example"
    return found


def first_lines(script, daemon, count):
    """Only the ports are changed, since others may be using the usual ones."""
    script = script.replace("tcp://127.0.0.1:5555", daemon.endpoint).replace("tcp://127.0.0.1:5556", daemon.control)
    with subprocess.Popen(
        ["timeout", "60", sys.executable, "-uc", script], stdout=subprocess.PIPE, text=True
    ) as process:
        lines = [process.stdout.readline() for _ in range(count)]
        process.terminate()
    return lines


@pytest.fixture
def demo(run):
    return run(re.sub(r"\[publish\]\nbind = .*", "", (ROOT / "config.toml").read_text()))


def test_the_readmes_subscriber_is_short_and_prints_tracks(demo):
    (script,) = blocks("README.md", "python")
    assert len(script.splitlines()) < 10
    assert all(re.match(r"demo \d+ person \[", line) for line in first_lines(script, demo, 5))


def test_the_python_examples_run(demo, passing, tmp_path):
    tracking, training, following = blocks("docs/python.md", "python")
    (tmp_path / "walk.mp4").symlink_to(passing)
    pictures = [image for image, _ in carts.rolling()]
    cv2.imwrite(tmp_path / "cart.jpg", pictures[0])
    cv2.imwrite(tmp_path / "yard.jpg", pictures[-1])
    outputs = [
        subprocess.check_output([sys.executable, "-c", text], cwd=tmp_path, text=True) for text in (tracking, training)
    ]
    assert outputs[0].count("1 person") > 30
    assert float(outputs[1][1:].split(",")[0]) == pytest.approx(408, abs=15)
    assert first_lines(following, demo, 1)[0].startswith("1 start")


@pytest.mark.parametrize("page", ["alerts", "config", "counting", "guides", "install", "teaching"])
def test_the_config_examples_are_valid(page):
    for text in blocks(f"docs/{page}.md", "toml"):
        assert config.parse(text, source=None if "[cameras" in text else "demo:").cameras


def test_every_key_and_field_is_documented(demo):
    tables = schema.Camera, schema.Publish, schema.Control, schema.Web, schema.Mqtt, schema.State
    assert [
        key
        for table in tables
        for key in table.__struct_fields__
        if f"`{key}`" not in (ROOT / "docs/config.md").read_text()
    ] == []
    assert [
        key for key in schema.AlertTable.__struct_fields__ if f"`{key}`" not in (ROOT / "docs/alerts.md").read_text()
    ] == []
    for topic, kind in (("tracks", bodies.Tracks), ("events", bodies.Event), ("status", bodies.Status)):
        assert kind.__required_keys__ <= demo.until(f"{topic}/demo").keys() <= kind.__annotations__.keys()
        assert [key for key in kind.__annotations__ if f"`{key}`" not in (ROOT / "docs/messages.md").read_text()] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    text = page.read_text()
    for target, heading in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if heading else []
        assert not heading or heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles]
    for path in re.findall(r"`((?:codebook|tracker|recipes|tests|benchmarks|harness)/[\w/.]*)`", text):
        assert (ROOT / path).exists(), path
