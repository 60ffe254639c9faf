"""The names by which these studies' tables tell their runs apart."""

VARIANTS = ("os", "ns", "ons", "me_os", "me_ns", "me_ons")
# How a run in the study of larger teams starts.
SOURCE, FRESH, TRANSFERRED = "source", "fresh", "transferred"
# A run's elites, in thirds by a measure.
THIRDS = ("low", "middle", "high")
