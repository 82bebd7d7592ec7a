"""The config file: its keys, and reading, checking and editing it."""
