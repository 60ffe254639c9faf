"""The labels of runs and columns in the tables of the thesis's studies."""

VARIANTS = ("os", "ns", "ons", "me_os", "me_ns", "me_ons")
# How a run in the study of larger teams starts.
SOURCE, FRESH, TRANSFERRED = "source", "fresh", "transferred"
# The thirds into which a run's elites are split, when sorted by a measure.
THIRDS = ("low", "middle", "high")
