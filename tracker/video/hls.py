"""Fetching HLS's playlists and segments for FFmpeg, which would not check the certificates of their servers."""

import ssl
from http.client import HTTPException
from io import BytesIO
from urllib import request
from urllib.parse import unquote, urlsplit

from tracker.video import tls
from tracker.video.address import Address
from tracker.video.options import SourceOptions
from tracker.video.source import SourceError

LONGEST_SEGMENT = 20.0  # seconds
MAX_SEGMENT_BYTES = 256 << 20
OPTIONS = {"http_persistent": "0", "http_multiple": "0", "http_seekable": "0"}  # these need FFmpeg's own client


class Fetcher:
    """It speaks only HTTP, and gives the login only to the playlist's own host."""

    def __init__(self, address: Address, options: SourceOptions) -> None:
        url, logins = urlsplit(address.target), request.HTTPPasswordMgrWithDefaultRealm()
        url_alone = url._replace(netloc=url.netloc.rpartition("@")[2])
        if url.username:
            origin = f"{url.scheme}://{url_alone.netloc}"
            logins.add_password(None, origin, unquote(url.username), unquote(url.password or ""))
        self.failure: SourceError | None = None  # the latest
        self._label, self._timeout, self._opener = address.label, options.timeout, request.OpenerDirector()
        for handler in (
            request.UnknownHandler(),
            request.HTTPHandler(),
            request.HTTPSHandler(context=tls.context(options)),
            request.HTTPCookieProcessor(),
            request.HTTPRedirectHandler(),
            request.HTTPDigestAuthHandler(logins),
            request.HTTPBasicAuthHandler(logins),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)
        self.url = self._get(url_alone.geturl(), {})[1]  # after any redirect, since segments are relative to that

    def open(self, url: str, _flags: int, options: dict[str, str]) -> BytesIO:
        """What PyAV calls in place of FFmpeg's own client."""
        part = f"bytes={options.get('offset', 0)}-{int(options['end_offset']) - 1}" if "end_offset" in options else None
        try:
            return BytesIO(self._get(url, {"Range": part} if part else {})[0])
        except SourceError as error:
            # PyAV would print it. FFmpeg passes over an empty segment, and stops at an empty list.
            self.failure = error
            return BytesIO()

    def _get(self, url: str, headers: dict[str, str]) -> tuple[bytes, str]:
        try:
            with self._opener.open(request.Request(url, headers=headers), timeout=self._timeout) as response:
                content = response.read(MAX_SEGMENT_BYTES + 1)
        except (OSError, HTTPException, ValueError) as error:  # its text may hold the URL
            untrusted = isinstance(getattr(error, "reason", None), ssl.SSLError)
            cause = "comes from a server whose certificate is not trusted" if untrusted else "cannot be fetched"
            raise SourceError(f"{self._label}: a playlist or a segment {cause}") from None
        if len(content) > MAX_SEGMENT_BYTES:
            raise SourceError(f"{self._label}: a segment is over the limit of {MAX_SEGMENT_BYTES >> 20} MB")
        return content, response.url
