"""Following daemons and asking things of them. It needs only pyzmq and msgpack."""

from tracker.client import Daemon, Event, Gap, Refused, Status, Tracks, follow

__all__ = ["Daemon", "Event", "Gap", "Refused", "Status", "Tracks", "follow"]
