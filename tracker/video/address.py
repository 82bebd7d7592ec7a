"""What a user wrote as a source. Its text may hold a password, so only `label` is ever shown."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from codebook.errors import InputError

SCHEMES = ("rtsp", "rtsps", "http", "https")
MAX_RTSP_LOGIN = 127  # bytes; FFmpeg cuts off the rest, and the camera then refuses the password
_PLAIN = "!$&'()*,;="  # a URL's login may hold these as they are
_HOST_THEN_PATH = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?/")


@dataclass(frozen=True)
class Address:
    kind: Literal["demo", "device", "folder", "file", "rtsp", "http"]
    label: str
    target: str = field(repr=False)

    @property
    def live(self) -> bool:
        return self.kind in ("device", "rtsp", "http")

    @property
    def secure(self) -> bool:
        return self.target.startswith(("rtsps://", "https://"))

    @property
    def fingerprint(self) -> str:
        """Tells one source from another. It leaves out the login and the query's values, which may be secret."""
        place = re.sub(r"(?<=://)[^/]*@|(?<==)[^&;/]{4,}", "", self.target)
        return hashlib.sha256(os.fsencode(place)).hexdigest()[:8]


def showable(text: str) -> str:
    """The text, unless it could be a mistyped URL with a password in it."""
    return "the source" if re.search(r"[@=?:]", text) else text


def parse(text: str, folder: Path = Path(), user: str | None = None, password: str | None = None) -> Address:
    """Paths are relative to `folder`. `user` and `password` are taken as they are, in place of a URL's own."""
    if "\0" in text or not text.strip():
        raise InputError("the source is empty, or holds a NUL character")
    if text == "demo:":
        return Address("demo", "the demo", text)
    if url := re.fullmatch(r"(\w+)://(.*)", text.strip(), re.DOTALL):
        return _stream(url[1].lower(), url[2], user, password)
    path = folder / re.sub(r"^~(?=/)", lambda _: str(Path.home()), text)
    if text.isascii() and text.isdigit() and not path.exists():
        path = Path(f"/dev/video{text}")
    if re.match(r"/dev/(video\d|v4l/)", str(path)):
        return Address("device", str(path), str(path))
    kind: Literal["folder", "file"] = "folder" if path.is_dir() else "file"
    return Address(kind, str(path) if path.exists() else showable(str(folder / text)), str(path.absolute()))


def _stream(scheme: str, rest: str, user: str | None, password: str | None) -> Address:
    if scheme not in SCHEMES:
        raise InputError(f"the source's URL must start with one of {', '.join(name + '://' for name in SCHEMES)}")
    # People paste passwords unencoded, so the host follows the last @, unless the URL plainly starts with one.
    if "@" in rest and not _HOST_THEN_PATH.match(rest):
        login, _, rest = rest.rpartition("@")
        name, _, secret = login.partition(":")
        user, password = user or unquote(name), unquote(secret) if password is None else password
    if not re.match(r"[\w\[]", rest) or re.search(r"[\x00-\x1f]", rest):
        raise InputError("the source's URL names no host, or holds a control character")
    if password and not user:
        raise InputError("a password needs a user")
    login = f"{quote(user, _PLAIN)}:{quote(password or '', _PLAIN)}@" if user else ""
    if scheme.startswith("rtsp") and len(login) - 1 > MAX_RTSP_LOGIN:
        raise InputError(
            f"the user and password take {len(login) - 1} bytes in a URL, over FFmpeg's limit of {MAX_RTSP_LOGIN} "
            "for RTSP; give the camera a shorter password"
        )
    return Address("rtsp" if scheme.startswith("rtsp") else "http", "the camera", f"{scheme}://{login}{rest}")
