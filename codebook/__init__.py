"""Images in, boxes and votes out. Nothing here knows of time, cameras or sockets."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as ONNX Runtime loads; otherwise it reports to its makers
