"""FFmpeg's frames as pictures, upright and unsqueezed."""

from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from codebook.errors import InputError
from codebook.imaging.picture import Picture, check_size
from tracker.video.options import SourceOptions

MAX_SQUEEZE = 4.0  # a tag that gives pixels a stranger shape is taken for a mistake


def mounted(picture: Picture, options: SourceOptions, turns: int = 0, pixel_aspect: float = 1) -> Picture:
    """A stored picture, turned and unsqueezed as its own tags and the user say."""
    width, height = picture.stored_width, picture.stored_height
    if options.aspect:
        pixel_aspect = (1 / options.aspect if turns % 2 else options.aspect) * height / width
    elif not 1 / MAX_SQUEEZE <= pixel_aspect <= MAX_SQUEEZE:
        pixel_aspect = 1
    return Picture.of(
        list(picture[:3]), width, height, picture.full_range, (turns + options.rotate // 90) % 4, pixel_aspect
    )


def to_picture(frame: av.VideoFrame, pixel_aspect: float, options: SourceOptions) -> Picture:
    """Without a copy, for the two formats that nearly every camera sends."""
    check_size(frame.width, frame.height)
    turns = round(-frame.rotation / 90)  # the tag is anticlockwise
    full = frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))
    if frame.format.name not in ("yuv420p", "yuvj420p"):
        frame, full = to_yuv420(frame, full), False
    planes = [np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1) for plane in frame.planes]
    return mounted(Picture.of(planes, frame.width, frame.height, full), options, turns, pixel_aspect)


def to_yuv420(frame: av.VideoFrame, full_range: bool) -> av.VideoFrame:
    if not frame.format.is_rgb:
        frame.colorspace = Colorspace.ITU601  # its brightness and two colours will do, whichever they are
    source_range = ColorRange.JPEG if full_range else ColorRange.MPEG
    try:
        return frame.reformat(
            format="yuv420p", src_color_range=source_range, dst_color_range=ColorRange.MPEG, threads=1
        )
    except av.FFmpegError, OSError:
        raise InputError(f"pictures in the format {frame.format.name} cannot be converted") from None
