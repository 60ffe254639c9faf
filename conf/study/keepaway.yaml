# Breytenbach (2024). The defaults of Keep-away are its Tables 5 and 6.
kind: keepaway
run:
  env: { name: keepaway_3v2 }
  algorithm: { name: hyperneat }
paper:
  seeds: 10
quick:
  seeds: 4
  run:
    population: 60
    generations: 15
    episodes: 5
    holdout: { candidates: 5, selection_episodes: 20, test_episodes: 100, map_episodes: 5 }
