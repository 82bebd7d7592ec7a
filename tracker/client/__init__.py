"""What a subscriber imports. It needs only pyzmq and msgpack."""

from tracker.client.daemon import Daemon, Refused
from tracker.client.following import Event, Gap, Status, Tracks, follow

__all__ = ["Daemon", "Event", "Gap", "Refused", "Status", "Tracks", "follow"]
