"""Alerts: which events matter, their pictures and clips, and sending them."""
