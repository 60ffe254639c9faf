"""Lehman & Stanley (2011): novelty search in deceptive mazes."""
