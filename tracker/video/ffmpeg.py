"""The packets of files, streams and local cameras."""

import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import islice
from typing import Any

import av
from av.container import InputContainer

from codebook.imaging.picture import check_size
from tracker.video.address import Address
from tracker.video.clips import Encoded, template_of
from tracker.video.containers import open_container
from tracker.video.conversion import to_picture
from tracker.video.failures import explain
from tracker.video.hls import LONGEST_SEGMENT
from tracker.video.options import SourceOptions
from tracker.video.source import Frame, Packet, Source, SourceError

TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg will show a text file as a video of a terminal
DEVICE_POLL = 0.01  # seconds
REPEAT_AFTER = 1.0  # seconds for which a URL's picture is passed over if it has not changed


def open_video(address: Address, options: SourceOptions) -> Source:
    container = open_container(address, options)
    video = Video(container, address, options)
    packets = _polled(video, address, options) if video.is_pictures and address.kind == "http" else video.packets()
    rate = options.fps or float(video.stream.guessed_rate or video.stream.average_rate or 0)
    # A URL can serve a recording too.
    finite = not video.is_pictures and bool(container.duration) and ((container.size or 0) > 0 or bool(video.segment))
    live = address.live and not (address.kind == "http" and finite)
    return Source(
        address.label, packets, rate if 0.1 <= rate <= 1000 else 25.0, video.stream.frames or None, live, video.segment
    )


class Video:
    """A container's video stream. The decoder outlives the container, so packets can be decoded after it closes."""

    def __init__(self, container: InputContainer, address: Address, options: SourceOptions) -> None:
        self._container, self._address, self._options = container, address, options
        with ExitStack() as unless_usable:
            unless_usable.callback(container.close)
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.cctx or stream.cctx.name in TEXT_CODECS:
                raise SourceError(f"{address.label}: is not a video, or has a codec that cannot be decoded")
            check_size(stream.cctx.width, stream.cctx.height)
            unless_usable.pop_all()
        self.stream, self._decoder, self._time_base = stream, stream.cctx, float(stream.time_base or 0)
        self._decoder.thread_count = 1  # each further thread would hold back a frame
        name = container.format.name
        self.segment = LONGEST_SEGMENT if name == "hls" else 0.0
        self.is_pictures = name in ("mpjpeg", "mjpeg", "image2") or name.endswith("_pipe")
        bare = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
        self._untimed = self.is_pictures or (bare and not self._decoder.framerate)  # FFmpeg makes up 25 a second
        tagged = stream.sample_aspect_ratio
        self._container_aspect = tagged if tagged != self._decoder.sample_aspect_ratio else None
        self.latest = b""  # the last packet, if the stream is one of pictures

    def packets(self) -> Generator[Packet]:
        address, options = self._address, self._options
        copyable, template_once = not self.is_pictures and address.kind != "device", cache(template_of)
        with closing(self._container), closing(self._demux()) as demuxed:
            for number, packet in enumerate(demuxed):
                if number and packet.size and self._untimed and not (address.live or options.fps):
                    raise SourceError(f"{address.label}: does not say its frame rate; give it as fps (or --fps)")
                if self.is_pictures:
                    self.latest = bytes(packet) or self.latest
                arrival = time.monotonic()
                key = packet.is_keyframe or self.is_pictures
                template = template_once(self.stream) if copyable and options.wants_clips() else None
                decode, encoded = (
                    partial(self._decode, packet, arrival),
                    Encoded(packet, template) if template else None,
                )
                yield Packet(self._time(packet.dts, arrival), key, packet.size, decode, encoded)

    def _demux(self) -> Generator[av.Packet[Any]]:
        address, heard = self._address, time.monotonic()
        timeout = self._options.timeout + self.segment
        while True:
            try:
                for packet in self._container.demux() if address.live else self._container.demux(self.stream):
                    # FFmpeg's RTSP client may report its own timeout as the stream's end, which is an empty packet.
                    if address.kind == "rtsp" and not packet.size and time.monotonic() - heard >= timeout:
                        raise SourceError(f"{address.label}: did not answer in time")
                    if address.kind == "device":  # it points into the driver's buffer, and must not outlive that
                        packet = _copy(packet)
                    if address.kind == "device" or packet.stream is self.stream:
                        yield packet
                        heard = time.monotonic()
                    elif time.monotonic() - heard > timeout:
                        raise SourceError(f"{address.label}: sends sound but no more video")
                return
            except av.BlockingIOError:  # a device has no frame yet
                if time.monotonic() - heard > timeout:
                    raise SourceError(f"{address.label}: did not answer in time") from None
                time.sleep(DEVICE_POLL)
            except av.FFmpegError as error:
                raise explain(error, address, address.live and time.monotonic() - heard >= timeout) from None

    def _time(self, stamp: int | None, arrival: float) -> float | None:
        if self._options.fps:
            return None  # the clock then takes even steps
        if self._untimed and self._address.live:
            return arrival
        return None if stamp is None else stamp * self._time_base

    def _decode(self, packet: av.Packet[Any], arrival: float) -> list[Frame]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:  # the decoder recovers at the next whole picture
            return []
        aspect = float(self._container_aspect or self._decoder.sample_aspect_ratio or 1)
        return [
            Frame(self._time(frame.pts, arrival), partial(to_picture, frame, aspect, self._options)) for frame in frames
        ]


def _copy(packet: av.Packet[Any]) -> av.Packet[Any]:
    copy: av.Packet[Any] = av.Packet(packet.size)
    copy.update(bytes(packet))
    copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
    return copy


def _polled(video: Video, address: Address, options: SourceOptions) -> Generator[Packet]:
    """A stream of pictures as it comes; or, if it ends after one, the answers to asking again and again."""
    count, asked = 0, time.monotonic()
    with closing(packets := video.packets()):
        for packet in packets:
            if packet.size:
                count += 1
            yield packet
    shown, shown_at = video.latest, asked
    while count == 1:
        asked = max(asked + 1 / options.rate, time.monotonic())
        time.sleep(max(0, asked - time.monotonic()))
        video = Video(open_container(address, options), address, options)
        with closing(packets := video.packets()):
            answer = list(islice(packets, 1))
        # A camera that renews its picture less often would make everything seem to stop and start.
        if video.latest != shown or asked - shown_at >= REPEAT_AFTER:
            shown, shown_at = video.latest, asked
            yield from answer
