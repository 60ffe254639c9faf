# Novelty search, partly bred from the map.
scorer:
  name: novelty
map_share: 0.6
