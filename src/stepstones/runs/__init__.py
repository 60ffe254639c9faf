"""Writes, resumes, verifies and opens the folders in which runs are stored."""
