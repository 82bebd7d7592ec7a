"""Frames in, tracks out. Nothing here reads a file, a socket or a clock."""
