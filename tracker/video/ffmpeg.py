"""Files, streams and local cameras, through FFmpeg."""

import errno
import os
import time
from collections.abc import Generator
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from codebook.boxes import Array
from codebook.picture import MAX_PIXELS, Picture, check_size
from tracker.video.address import Address
from tracker.video.source import Frame, Packet, Source, SourceError

_QUICK = {"probesize": "32768", "analyzeduration": "1", "fpsprobesize": "0"}  # the default probe takes seconds
OPTIONS = {
    "file": {"protocol_whitelist": "file"},
    "device": _QUICK,
    "rtsp": _QUICK | {"rtsp_transport": "tcp", "allowed_media_types": "video"},
    "http": {"analyzeduration": "500000", "protocol_whitelist": "http,https,tcp,tls,crypto"},
}
# PyAV 18, the last for Python 3.11, refuses a title that is not UTF-8 unless told. Later ones have no such argument.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
FORMATS = {"device": "v4l2", "rtsp": "rtsp"}
TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg will show a text file as a video of a terminal
LOCKOUT_WAIT = 30.0  # cameras lock an account after a few quick failures


def explain(error: av.FFmpegError | OSError, address: Address) -> SourceError:
    """In an operator's words. The error's own text is not used, because it holds the URL and its password."""
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return SourceError(f"{address.label}: refused the user name or password", LOCKOUT_WAIT)
    if isinstance(error, av.ExitError) or error.errno == errno.ETIMEDOUT:
        cause = "did not answer in time"
    elif isinstance(error, av.HTTPNotFoundError):
        cause = "has no stream at this path"
    elif isinstance(error, av.InvalidDataError | av.EOFError):
        cause = "closed the connection, or sent something that is not video" if address.live else "is not a video"
    elif error.errno == errno.ECONNREFUSED:
        cause = "refused the connection; check its address and port"
    elif error.errno == errno.EIO and address.kind in ("rtsp", "http"):
        cause = "cannot be reached; check the host's name"
    else:
        cause = str(error.strerror)
    return SourceError(f"{address.label}: {cause}")


def open_video(address: Address, timeout: float) -> Source:
    try:
        if address.kind == "file" and not os.path.getsize(address.target) and os.path.isfile(address.target):
            raise SourceError(f"{address.label}: is empty")
        container = av.open(
            address.target,
            format=FORMATS.get(address.kind),
            container_options=OPTIONS[address.kind],
            options={"max_pixels": str(MAX_PIXELS), "threads": "1"},
            timeout=timeout if address.live else None,
            **_ANY_METADATA,
        )
    except (av.FFmpegError, OSError) as error:
        raise explain(error, address) from None
    with ExitStack() as unless_usable:
        unless_usable.callback(container.close)
        stream = container.streams.best("video")
        if (
            not isinstance(stream, av.VideoStream)
            or not stream.codec_context
            or stream.codec_context.name in TEXT_CODECS
        ):
            raise SourceError(f"{address.label}: is not a video, or has a codec that cannot be decoded")
        check_size(stream.codec_context.width, stream.codec_context.height)
        unless_usable.pop_all()
    stream.codec_context.thread_count = 1  # each further thread would hold back a frame
    rate = float(stream.guessed_rate or stream.average_rate or 0)
    packets = _packets(container, stream, address, timeout)
    return Source(address.label, packets, rate if 0.1 <= rate <= 1000 else 25.0, stream.frames or None)


def _packets(container: InputContainer, stream: av.VideoStream, address: Address, timeout: float) -> Generator[Packet]:
    """The decoder outlives the container, so a packet can still be decoded after this has ended."""
    untimed = address.live and container.format.name in ("mpjpeg", "mjpeg")  # FFmpeg makes up 25 frames a second
    decoder, base, heard = stream.codec_context, float(stream.time_base or 0), time.monotonic()

    def decode(packet: "av.Packet[Any]", arrival: float) -> list[Frame]:
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:  # the decoder recovers at the next whole picture
            return []
        return [
            Frame(arrival if untimed else None if frame.pts is None else frame.pts * base, partial(to_picture, frame))
            for frame in frames
        ]

    try:
        for packet in container.demux() if address.live else container.demux(stream):
            if packet.stream is stream:
                heard = time.monotonic()
                due = None if packet.dts is None else packet.dts * base
                yield Packet(due, packet.is_keyframe or untimed, packet.size, partial(decode, packet, heard))
            elif time.monotonic() - heard > timeout:
                raise SourceError(f"{address.label}: sends sound but no more video")
    except av.FFmpegError as error:
        raise explain(error, address) from None
    finally:
        container.close()


def to_picture(frame: av.VideoFrame) -> Picture:
    """Without a copy, for the two formats that nearly every camera sends."""
    check_size(frame.width, frame.height)
    turns = round(frame.rotation / 90) % 4
    if frame.format.name not in ("yuv420p", "yuvj420p"):
        full = frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))
        ranges = {"src_color_range": ColorRange.JPEG if full else ColorRange.MPEG, "dst_color_range": ColorRange.MPEG}
        frame = frame.reformat(format="yuv420p", threads=1, **ranges)
    planes: list[Array] = []
    for plane in frame.planes:
        rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)
        planes.append(np.ascontiguousarray(np.rot90(rows[:, : plane.width], turns)) if turns else rows)
        planes[-1].flags.writeable = False
    width, height = (frame.height, frame.width) if turns % 2 else (frame.width, frame.height)
    full = frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
    return Picture(planes[0], planes[1], planes[2], width, height, full)
