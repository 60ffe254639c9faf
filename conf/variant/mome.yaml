# Multi-objective MAP-Elites: bred wholly from a Pareto front in each cell. Needs objectives=.
scorer:
  name: objective
map:
  front_size: 50
map_share: 1.0
