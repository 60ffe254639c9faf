# A mix of the objective and novelty, with part of each generation bred from the map's elites.
scorer:
  name: hybrid
map_share: 0.6
