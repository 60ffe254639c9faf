"""The pictures that only a report or a replay draws. The public plots are one level up."""
