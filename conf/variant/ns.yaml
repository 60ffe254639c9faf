# Novelty search.
scorer:
  name: novelty
