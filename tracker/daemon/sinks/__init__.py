"""Where results go: ZeroMQ, the event log and MQTT."""
