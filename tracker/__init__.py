"""Tracks objects in video, and publishes the tracks."""
