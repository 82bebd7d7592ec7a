"""The messages and requests, defined once for the daemon and its clients."""
