"""Reads a tree of run folders, and groups the runs that can be compared with each other."""
