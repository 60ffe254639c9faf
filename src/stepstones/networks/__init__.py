"""Compiled neural networks of any topology, for algorithms to share."""
