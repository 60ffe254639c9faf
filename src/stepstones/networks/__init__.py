"""Compiled neural networks that any algorithm can use as its policy."""
