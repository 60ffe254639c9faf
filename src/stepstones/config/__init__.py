"""From keys and files to one checked `RunSettings`."""
