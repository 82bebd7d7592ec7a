"""Saving places into a config file that a person wrote."""

import pytest

from codebook.errors import InputError
from harness.programs import ROOT
from tracker.config.editing import Edit, save_place
from tracker.config.loading import load

LINE, AREA = [(0, 1), (1, 0)], [(0, 1), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "[cameras.a]\nsource = 'x'  # note\n\n"
        "[cameras.a.lines.old]\npoints = [[0, 0], [1, 1]]\n\n[cameras.b]\nsource = 'y'\n",
        "[cameras.a]  # note\r\nsource = 'x'\r\nlines.old.points = [[0, 0], [1, 1]]\r\nloop = true\r\n",
        "[cameras]\na = {source = 'x', lines = {old = {points = [[0, 0], [1, 1]]}}}  # note",
        "cameras.a.source = 'x'  # note\ncameras.a.lines.old.points = [[0, 0], [1, 1]]\n[publish]\n",
        "[cameras.a]\nsource = 'x'\n[publish]  # note\n[cameras.a.lines.old]\npoints = [[0, 0], [1, 1]]\n",
    ],
)
def test_saving_keeps_comments_and_the_files_mode_in_any_layout(tmp_path, text):
    path = tmp_path / "c.toml"
    path.write_bytes(text.encode())
    path.chmod(0o600)
    for edit in (
        ("lines", "new", LINE),
        ("zones", "v1.2", AREA),
        ("lines", "old", None),
        ("zones", "दरवाज़ा", AREA, "v1.2"),
    ):
        save_place(load(path), Edit("a", *edit))
    with pytest.raises(InputError, match="two different points"):
        save_place(load(path), Edit("a", "lines", "new", [(0, 1)]))
    places = load(path).places["a"]
    assert (list(places.lines), list(places.zones), places.lines["new"].points) == (["new"], ["दरवाज़ा"], tuple(LINE))
    assert ("# note" in path.read_text(), path.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_nothing_else_in_the_shipped_config_changes(tmp_path, newline):
    path, lines = tmp_path / "c.toml", (ROOT / "config.toml").read_text().splitlines()
    path.write_bytes((original := "".join(line + newline for line in lines)).encode())
    save_place(load(path), Edit("demo", "zones", "till", AREA))
    assert path.read_bytes().startswith(original.encode())
    for kind, name in (("lines", "gate"), ("zones", "till")):
        save_place(load(path), Edit("demo", kind, name))
    kept = [line for line in lines if line and not line.startswith(("[cameras.demo.lines", "points"))]
    assert list(filter(None, path.read_bytes().decode().split(newline))) == kept


def test_a_renamed_place_keeps_its_other_keys_and_a_change_that_needs_a_restart_is_named(tmp_path):
    path = tmp_path / "c.toml"
    path.write_text("[cameras.a]\nsource = 'x'\n[cameras.a.zones.old]\npoints = [[0, 0], [1, 1], [0, 1]]\nlinger = 7\n")
    save_place(running := load(path), Edit("a", "zones", "new", AREA, "old"))
    assert load(path).places["a"].zones["new"].linger == 7
    path.write_text(edited := path.read_text() + "[control]\n")
    with pytest.raises(InputError, match=r"\[control\], which needs a restart"):
        save_place(running, Edit("a", "lines", "gate", LINE))
    assert path.read_text() == edited
