"""Training of the box trackers."""
