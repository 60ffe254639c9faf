# Objective search, partly bred from the map.
scorer:
  name: objective
map_share: 0.6
