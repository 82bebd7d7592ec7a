"""Opening a file, a stream or a local camera with FFmpeg."""

import errno
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from codebook.imaging.picture import MAX_PIXELS
from tracker.video import hls, tls, v4l2
from tracker.video.address import Address
from tracker.video.failures import explain
from tracker.video.options import SourceOptions
from tracker.video.source import SourceError

_QUICK = {"probesize": "32768", "analyzeduration": "1", "fpsprobesize": "0"}  # the default probe takes seconds
OPTIONS = {
    "file": {"protocol_whitelist": "file"},
    "device": _QUICK,
    "rtsp": _QUICK | {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "buffer_size": str(4 << 20)},
    "http": {
        "analyzeduration": "500000",
        "protocol_whitelist": "http,https,tcp,tls",
        # Playlists are left out, since FFmpeg would fetch what they name with no check of certificates.
        "format_whitelist": ",".join(sorted(av.formats_available - {"hls", "dash", "imf", "concat", "sdp"})),
    },
}
FORMATS = {"device": "v4l2", "rtsp": "rtsp"}
# Which options apply is known only once a URL has answered.
warnings.filterwarnings("ignore", "The demuxer did not use these options")


def open_container(address: Address, options: SourceOptions) -> InputContainer:
    started, timeout = time.monotonic(), options.timeout
    try:
        if address.kind == "file" and not (file := Path(address.target)).stat().st_size and file.is_file():
            raise SourceError(f"{address.label}: is empty")
        settings = OPTIONS[address.kind] | _options_for(address, options)
        return _open(address.target, FORMATS.get(address.kind), settings, timeout if address.live else None)
    except (av.FFmpegError, OSError) as error:
        # FFmpeg says no more than this of a format that is not on its list.
        if address.kind == "http" and error.errno == errno.EINVAL:
            return _open_hls(address, options)
        failure = explain(error, address, address.live and time.monotonic() - started >= timeout)
    if address.secure and time.monotonic() - started < timeout:
        with suppress(OSError):
            tls.verify(address, options)
    raise failure


def _open(
    target: str, name: str | None, settings: dict[str, str], timeout: float | None, **more: Any
) -> InputContainer:
    for_decoder = {"max_pixels": str(MAX_PIXELS), "threads": "1"}
    container: InputContainer = av.open(
        target, format=name, container_options=settings, options=for_decoder, timeout=timeout, **more
    )
    return container


def _open_hls(address: Address, options: SourceOptions) -> InputContainer:
    fetcher = hls.Fetcher(address, options)
    try:
        return _open(fetcher.url, "hls", hls.OPTIONS, options.timeout + hls.LONGEST_SEGMENT, io_open=fetcher.open)
    except av.FFmpegError as error:
        raise fetcher.failure or explain(error, address) from None


def _options_for(address: Address, options: SourceOptions) -> dict[str, str]:
    if address.kind == "device":
        return v4l2.ffmpeg_options(address.target)
    return tls.ffmpeg_options(address, options) if address.live else {}
