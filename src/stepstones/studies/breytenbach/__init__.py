"""Breytenbach (2024): HyperNEAT and MAP-Elites on Keep-away, and larger teams."""
