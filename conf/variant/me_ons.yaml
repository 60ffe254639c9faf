# The mixed score, partly bred from the map.
scorer:
  name: hybrid
map_share: 0.6
