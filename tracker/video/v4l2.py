"""Local cameras."""

import fcntl
import os
import struct

# struct v4l2_format on a 64-bit system: the buffer's type, then the width, the height and the pixel format.
FORMAT = struct.Struct("I4x2I4s188x")
VIDIOC_G_FMT = 0xC0D05604
CAPTURE = 1
# FFmpeg's names. Left to choose, it takes the first raw format that the camera has, whatever was set.
NAMES = {
    b"MJPG": "mjpeg",
    b"JPEG": "mjpeg",
    b"H264": "h264",
    b"HEVC": "hevc",
    b"YUYV": "yuyv422",
    b"UYVY": "uyvy422",
    b"NV12": "nv12",
    b"YU12": "yuv420p",
    b"GREY": "gray",
    b"RGB3": "rgb24",
    b"BGR3": "bgr24",
}
NONBLOCK = "+4"  # AVFMT_FLAG_NONBLOCK, which has no name. A blocking read of a stalled device never returns.


def ffmpeg_options(device: str) -> dict[str, str]:
    """Those that keep the device's present format."""
    descriptor = os.open(device, os.O_RDWR | os.O_NONBLOCK)
    try:
        answer = fcntl.ioctl(descriptor, VIDIOC_G_FMT, FORMAT.pack(CAPTURE, 0, 0, b""))
    finally:
        os.close(descriptor)
    name = NAMES.get(FORMAT.unpack(answer)[3])
    return {"fflags": NONBLOCK} | ({"input_format": name} if name else {})
