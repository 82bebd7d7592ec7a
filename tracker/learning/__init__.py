"""Labelled images from video, for training."""
