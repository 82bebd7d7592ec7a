"""The service: one process for each camera, and one that publishes for them all."""
