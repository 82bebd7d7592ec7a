"""What a phone's server and a mail server are sent."""

import email.policy
import socketserver
import threading
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest

from tracker.alerts.receivers import UrlReceiver
from tracker.alerts.store import Alert, new_id

JPEG = b"\xff\xd8" + bytes(range(256))
TEXT = "<b>व्यक्ति</b> entered drive"


class Ntfy(BaseHTTPRequestHandler):
    """Like the real one, it refuses files unless it has been given a folder for them."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        query = {key: value for key, (value,) in parse_qs(urlsplit(self.path).query).items()}
        fields = {
            key.lower().removeprefix("x-"): str(make_header(decode_header(value)))
            for key, value in self.headers.items()
        }
        if is_taken := self.server.takes_files or "filename" not in query:
            self.server.got.append((urlsplit(self.path).path, fields | query, body))
        self.send_response(200 if is_taken else 400)
        self.end_headers()

    def log_message(self, *_):
        pass


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(email.message_from_bytes(content, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def serve(stack):
    def start(handler, takes_files=True):
        server = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), handler))
        server.got, server.takes_files = [], takes_files
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(server.shutdown)
        return f"127.0.0.1:{server.server_address[1]}", server.got

    return start


@pytest.fixture
def alert():
    return Alert(id=new_id(0), rule="intrus-é", camera="yard", time=0, text=TEXT)


def test_ntfy_gets_the_picture_with_the_words(serve, alert):
    address, got = serve(Ntfy)
    assert UrlReceiver(f"ntfy://{address}/yard?mode=private", "").send(alert, JPEG)
    ((path, fields, body),) = got
    assert (path, body, fields["filename"], fields["title"]) == ("/yard", JPEG, f"{alert.id}.jpg", "intrus-é")
    assert fields["message"].startswith(f"yard: {TEXT}, at ")
    assert "icon" not in fields  # which the phone would fetch from the internet


def test_a_receiver_that_refuses_pictures_gets_the_words_and_from_then_on_at_the_first_try(serve, alert, caplog):
    address, got = serve(Ntfy, takes_files=False)
    receiver = UrlReceiver(f"ntfy://{address}/yard?mode=private", "receiver 1")
    assert [receiver.offer(alert, JPEG, insist) for insist in (True, False, True)] == [False, True, True]
    assert [TEXT in body.decode() for _, _, body in got] == [True, True]
    assert "receiver 1 refuses pictures" in caplog.text


def test_mail_has_the_picture_attached_and_no_markup_from_a_name(serve, alert):
    address, got = serve(Smtp)
    assert UrlReceiver(f"mailto://{address}?from=box@example.org&to=me@example.org", "").send(alert, JPEG)
    (mail,) = got
    (picture,) = mail.iter_attachments()
    assert (mail["Subject"], mail["To"]) == ("intrus-é", "me@example.org")
    assert (picture.get_content_type(), picture.get_content()) == ("image/jpeg", JPEG)
    assert TEXT in mail.get_body(["plain"]).get_content()
    assert not (html := mail.get_body(["html"])) or "<b>" not in html.get_content()
