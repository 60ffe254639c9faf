# Objective search, with part of each generation bred from the map's elites.
scorer:
  name: objective
map_share: 0.6
