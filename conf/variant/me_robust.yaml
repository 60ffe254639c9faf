# MAP-Elites for noisy tasks. All parents come from a map that evaluates its elites again.
scorer:
  name: objective
map:
  name: deep
map_share: 1.0
