"""What the event log adds up to."""
