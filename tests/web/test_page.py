"""The web page, in a real browser."""

import base64
import http.client
import json
import re
import signal
import subprocess
import time
import tomllib

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from harness.programs import ROOT, free_port, houghtrack, listening, program, wait_for
from tests.events.support import crossing, read_only
from tests.reports.test_tables import write
from tests.video.test_transports import make_certificate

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
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        expect.set_options(timeout=30_000)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    return browser.new_page(viewport={"width": 1280, "height": 860})


@pytest.fixture
def proxy(tmp_path, stack):
    """nginx as the docs set it up, in front of a port. Gives the page's address."""

    def start(port):
        (server,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)
        outer = free_port()
        ours = {"8443": f"127.0.0.1:{outer}", "8555": str(port), "/etc/houghtrack": str(tmp_path)}
        server = re.sub("|".join(ours), lambda found: ours[found[0]], server)
        folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        alone = "daemon off; master_process off; pid nginx.pid; events {}"
        (tmp_path / "nginx.conf").write_text(f"{alone} http {{ access_log off; {folders} {server} }}")
        make_certificate(tmp_path / "page.pem", "127.0.0.1")
        command = [program("nginx"), "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
        stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        wait_for(lambda: listening(outer))
        return f"https://127.0.0.1:{outer}/cameras/"

    return start


def click(page, x, y):
    box = page.locator("#overlay").bounding_box()
    page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])


def drag(page, start, stop):
    box = page.locator("#overlay").bounding_box()
    for (x, y), press in ((start, page.mouse.down), (stop, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        press()


def fetch(port, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
    return connection.getresponse().status


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def saved(daemon):
    return tomllib.loads(daemon.config.read_text())["cameras"]["yard"]


def test_a_line_is_drawn_counted_charted_and_renamed_and_no_drawing_is_lost(serve, page, passing):
    daemon, port = serve(passing)
    errors, elsewhere, questions = [], [], []
    page.on("pageerror", errors.append)
    page.on(
        "request",
        lambda sent: sent.url.startswith((f"http://127.0.0.1:{port}/", "data:")) or elsewhere.append(sent.url),
    )
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    page.goto(f"http://127.0.0.1:{port}/#50%")
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 640)
    button(page, "New line").click()
    page.get_by_label("Name", exact=True).fill("<img src=x>")
    click(page, 0.5, 0.005)
    click(page, 0.9, 0.9)
    button(page, "Undo").click()
    click(page, 0.7, 0.7)
    drag(page, (0.7, 0.7), (0.5, 0.995))
    button(page, "Save").click()
    expect(page.locator("#problem")).to_contain_text("the name '<img src=x>' must be")
    page.reload()
    page.get_by_label("Name", exact=True).fill("gate")
    button(page, "Save").click()
    assert daemon.until("events/yard", lambda body: body["type"] == "cross")["line"] == "gate"
    assert all(comment in daemon.config.read_text() for comment in ("# By the door", "# ours"))
    assert np.allclose(saved(daemon)["lines"]["gate"]["points"], [[0.5, 0], [0.5, 1]], atol=0.01)
    expect(page.locator("#places")).to_contain_text(" forward, 0 backward")

    button(page, "Edit gate").click()
    drag(page, (0.5, 0), (0.6, 0.9))
    drag(page, (0.5, 1), (0.6, 0.1))
    button(page, "Save").click()
    wait_for(lambda: saved(daemon)["lines"]["gate"]["points"][0] == pytest.approx([0.6, 0.1], abs=0.01))  # as it ran

    page.get_by_role("link", name="Reports").click()
    expect(page.locator("#charts")).to_contain_text("person forward, 0 person backward")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert ",yard,gate,person," in download.value.path().read_text()

    page.get_by_role("link", name="Live", exact=True).click()
    button(page, "Edit gate").click()
    page.get_by_label("Name", exact=True).fill("door")
    button(page, "Save").click()
    button(page, "Edit door").click()
    button(page, "Remove").click()
    expect(page.locator("#places")).to_be_empty()
    assert questions == ["What was counted so far stays under the name gate. Save?", "Remove door?"]
    assert (errors, elsewhere) == ([], [])


def test_on_a_phone_the_keyboard_alone_sets_the_ground_once_the_config_can_be_written(serve, page, standing):
    daemon, port = serve(standing)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"http://127.0.0.1:{port}/")
    button(page, "Ground").press("Enter")
    for number, metres in enumerate([(0, 5), (4, 5), (4, 0), (0, 0)], 1):
        button(page, "Add a point").press("Enter")
        page.keyboard.press("ArrowDown")
        for axis, value in zip("xy", metres, strict=True):
            page.get_by_label(f"Point {number}, {axis} in metres").fill(str(value))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with read_only(daemon.config):
        button(page, "Save").press("Enter")
        expect(page.locator("#problem")).to_contain_text("config.toml: cannot be written")
    button(page, "Save").press("Enter")
    assert (
        "speed"
        in daemon.until("tracks/yard", lambda body: body["tracks"] and "speed" in body["tracks"][0])["tracks"][0]
    )
    assert saved(daemon)["ground"]["points"][0] == [0.35, 0.37]


def test_a_clicked_track_is_marked_an_alert_plays_and_a_stopped_daemon_is_shown(serve, page, standing):
    daemon, port = serve(standing, '[alerts.arrival]\ncamera = "yard"\non = "start"\n[cameras.hall]\nsource = "demo:"')
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("#overview img").last).to_have_js_property("naturalWidth", 480)
    page.get_by_role("link", name="yard").click()
    expect(page.locator(".track")).to_have_count(1)
    click(page, 0.3, 0.6)
    expect(page.locator(".track.chosen")).to_have_count(1)
    expect(page.locator("#votes img").last).to_have_js_property("naturalWidth", 3 * 480)
    expect(page.locator("#votes")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Alerts").click()
    expect(page.get_by_alt_text("person appeared")).to_have_js_property("naturalWidth", 640)
    button(page, "Play the clip").click()
    expect(page.locator("video")).to_have_js_property("videoWidth", 640)
    assert fetch(port, "/api/alerts/..%2Fevents.sqlite") == 404
    page.get_by_role("link", name="Live", exact=True).click()
    daemon.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#fault")).to_contain_text("does not answer")
    expect(page.locator("#health")).to_have_text("unknown")
    expect(page.locator("#stage")).to_have_class("stage stale")


def test_reports_join_the_logs_of_other_boxes_and_name_one_that_is_missing(serve, page, standing, tmp_path):
    now, south = time.time(), tmp_path / "south.sqlite"
    write(tmp_path / "state/events.sqlite", [crossing(now)])
    write(tmp_path / "north.sqlite", [crossing(now), crossing(now, direction="backward"), crossing(now, camera="<b>")])
    daemon, port = serve(standing, 'logs = {north = "north.sqlite", south = "south.sqlite"}')
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"http://127.0.0.1:{port}/#view=reports")
    page.locator("[name=days]").select_option("7 days")  # or midnight could come between
    expect(page.locator("#charts h2")).to_have_text(["gate: 1 person forward, 0 person backward"])
    page.locator("[name=box]").select_option("all boxes")
    expect(page.locator("#period")).to_contain_text("south.sqlite: there is no event log here yet")
    assert fetch(port, "/api/report.csv?camera=yard&box=*") == fetch(port, "/api/report?camera=yard&box=west") == 400
    assert houghtrack("check", daemon.config).stdout.endswith("south.sqlite: there is no event log here yet\n")
    page.locator("[name=box]").select_option("north")
    expect(page.locator("#charts h2").first).to_have_text("All together: 2 person forward, 1 person backward")
    write(south, [crossing(86400 * 400.5)])
    page.locator("[name=box]").select_option("all boxes")
    expect(page.locator("#charts h2")).to_have_text(
        [
            "All together: 3 person forward, 1 person backward",
            "north/<b>, gate: 1 person forward, 0 person backward",
            "north/yard, gate: 1 person forward, 1 person backward",
            "yard, gate: 1 person forward, 0 person backward",
        ]
    )
    page.locator("#charts canvas").last.scroll_into_view_if_needed()
    wait_for(lambda: page.locator("#charts canvas").last.evaluate("canvas => Chart.getChart(canvas)?.width"))
    expect(page.locator("#period")).to_contain_text(re.compile("Latest from south: .* Feb 1971"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert [line.partition(",")[2] for line in download.value.path().read_text().splitlines()[1:]] == [
        "north/<b>,gate,person,1,0",
        "north/yard,gate,person,1,1",
        "yard,gate,person,1,0",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_request_that_waits_on_the_login_dialog_is_not_given_up(serve, page, standing):
    """A browser without a screen has no dialog, so the requests are held here as it would hold them."""
    _, port = serve(standing)
    held, given_up = [], []
    page.goto(f"http://127.0.0.1:{port}/#view=alerts")
    expect(page.locator("#no-alerts")).to_be_visible()

    def hold(route):
        held.append(route)
        if len(held) == 2:  # it asks without a login, to learn whether the daemon is there
            route.fulfill(status=401)

    page.route(re.compile("/api/cameras"), hold)
    expect(page.locator("#fault")).to_contain_text("Log in again")
    page.on("requestfailed", given_up.append)
    page.wait_for_timeout(7000)
    assert (len(held), given_up) == (3, [])
    held[2].continue_()
    expect(page.locator("#fault")).to_be_hidden()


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


def test_a_password_guards_everything_and_five_viewers_log_in_through_a_tls_proxy(serve, proxy, browser, standing):
    daemon, port = serve(standing, 'password = "né: 1"')
    right, wrong = (f"Basic {base64.b64encode(login.encode()).decode()}" for login in ("admin:né: 1", "admin:x"))
    for path in ("/", "/static/page.js", "/health", "/metrics", "/api/cameras"):
        logins = {}, {"Authorization": wrong}, {"Authorization": right}
        assert [fetch(port, path, **login) for login in logins] == [401, 401, 200]
    phone = {"viewport": {"width": 360, "height": 700}, "ignore_https_errors": True}
    # The browser gives this login only when it is challenged, as it would from its dialog.
    context = browser.new_context(**phone, http_credentials={"username": "admin", "password": "né: 1"})
    address, (page, *others) = proxy(port), [context.new_page() for _ in range(5)]
    for each in (page, *others):
        each.goto(address)
    for each in (page, *others):
        expect(each.locator(".track")).to_have_count(1)
    assert fetch(port, "/metrics", Authorization=right) == 200
    for each in others:
        each.close()

    button(page, "New zone").click()
    page.get_by_label("Name", exact=True).fill("आँगन")
    for corner in ((0.1, 0.5), (0.9, 0.5), (0.3, 0.95)):
        click(page, *corner)
    button(page, "Save").click()
    daemon.until("events/yard", lambda body: body["type"] == "enter")
    page.get_by_role("link", name="Reports").click()
    expect(page.locator("#charts")).to_contain_text("आँगन: 1 person visits")  # unasked, since it has no line
    expect(page.locator("#heat")).to_have_js_property("naturalWidth", 160)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
