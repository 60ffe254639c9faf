"""The algorithms that ship with stepstones, one subpackage per plugin."""
