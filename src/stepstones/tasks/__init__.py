"""Adapters that present each kind of environment to the search."""
