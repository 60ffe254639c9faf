"""Reads a tree of run folders, and sorts its runs into those that can be compared."""
