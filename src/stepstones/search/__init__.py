"""Runs one search in memory: the loop, its evaluators, held-out tests and callbacks."""
