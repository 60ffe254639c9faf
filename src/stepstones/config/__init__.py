"""Turns overrides, config files and Python arguments into one checked `RunSettings`."""
