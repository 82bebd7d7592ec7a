"""Images in, boxes and votes out. Nothing here knows of time, cameras or sockets."""
