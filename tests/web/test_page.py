"""The web page, in a real browser."""

import base64
import http.client
import json
import tomllib

import pytest
from playwright.sync_api import expect, sync_playwright

from codebook.errors import InputError
from harness.programs import free_port, program
from tracker.config.editing import save_place
from tracker.config.loading import load

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def serve(run):
    def start(source, extra=""):
        port = free_port()
        daemon = run(
            f'[web]\nbind = "127.0.0.1:{port}"\n{extra}\n'
            f'# By the door\n[cameras.yard]\nsource = "{source}"  # ours\nloop = true\n'
        )
        daemon.state("yard", "live")
        return daemon, port

    return start


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        expect.set_options(timeout=30_000)
        yield browser.new_page(viewport={"width": 1280, "height": 860})
        browser.close()


def click(page, x, y):
    box = page.locator("#overlay").bounding_box()
    page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])


def fetch(port, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
    return connection.getresponse().status


def test_a_line_drawn_on_the_page_is_saved_and_counts(serve, page, passing):
    daemon, port = serve(passing)
    errors, elsewhere = [], []
    page.on("pageerror", errors.append)
    page.on(
        "request",
        lambda sent: sent.url.startswith((f"http://127.0.0.1:{port}/", "data:")) or elsewhere.append(sent.url),
    )
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 640)
    expect(page.locator("#health")).to_contain_text("live")
    for name in ("<img src=x>", "gate"):
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_role("button", name="Draw").click()
        click(page, 0.5, 0.005)
        click(page, 0.5, 0.995)
        page.get_by_role("button", name="Save").click()
        if name != "gate":
            expect(page.locator("#problem")).to_contain_text("the name '<img src=x>' must be")
            page.get_by_role("button", name="Cancel").click()
    assert daemon.until("events/yard", lambda body: body["type"] == "cross")["line"] == "gate"
    text = daemon.config.read_text()
    assert "# By the door" in text
    assert "# ours" in text
    assert tomllib.loads(text)["cameras"]["yard"]["lines"]["gate"]["points"][1] == pytest.approx([0.5, 1], abs=0.01)
    expect(page.locator("#places")).to_contain_text(" forward, 0 backward")
    expect(page.locator("#counts")).to_contain_text("gate: at most")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove gate").click()
    expect(page.locator("#places")).to_be_empty()
    assert (errors, elsewhere) == ([], [])


def test_clicking_a_track_shows_its_votes_and_a_dead_daemon_is_shown(serve, page, standing):
    daemon, port = serve(standing)
    daemon.tracked("yard")
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 640)
    click(page, 0.3, 0.6)
    expect(page.locator("#votes img")).to_have_js_property("naturalWidth", 3 * 480)
    daemon.stop()
    expect(page.locator("#health")).to_contain_text("does not answer")


def test_other_sites_pages_are_shut_out(serve, standing):
    daemon, port = serve(standing)
    before = daemon.config.read_text()
    edit = json.dumps({"camera": "yard", "kind": "lines", "name": "x", "points": [[0, 0], [1, 1]]})
    assert fetch(port, "/api/snapshot?camera=yard") == 200
    assert fetch(port, "/api/snapshot?camera=yard", Host=f"rebound.test:{port}") == 403
    assert fetch(port, "/api/snapshot?camera=yard", Sec_Fetch_Site="cross-site") == 403
    assert fetch(port, "/api/place", "PUT", edit, Origin="http://127.0.0.1:1") == 403
    assert fetch(port, "/api/place", "POST", edit) == 405
    assert fetch(port, "/api/place", "PUT", "{") == 400
    assert daemon.config.read_text() == before


def test_a_password_guards_everything(serve, standing):
    _, port = serve(standing, 'password = "né: 1"')
    for path in ("/", "/static/page.js", "/health", "/metrics", "/api/cameras"):
        right, wrong = (f"Basic {base64.b64encode(login.encode()).decode()}" for login in ("admin:né: 1", "admin:x"))
        assert [fetch(port, path), fetch(port, path, Authorization=wrong), fetch(port, path, Authorization=right)] == [
            401,
            401,
            200,
        ]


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
    save_place(load(path), "a", "lines", "new", [[0, 1], [1, 0]])
    save_place(load(path), "a", "zones", "v1.2", [[0, 1], [1, 0], [1, 1]])
    save_place(load(path), "a", "lines", "old", None)
    with pytest.raises(InputError, match="two different points"):
        save_place(load(path), "a", "lines", "new", [[0, 1]])
    places = load(path).places["a"]
    assert (list(places.lines), list(places.zones), places.lines["new"].points) == (["new"], ["v1.2"], ((0, 1), (1, 0)))
    assert ("# note" in path.read_text(), path.stat().st_mode & 0o777) == (True, 0o600)
