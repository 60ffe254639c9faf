# Defaults on team play, in which every player asks its network in every cycle.
run:
  population: 100
  generations: 100
  episodes: 5
