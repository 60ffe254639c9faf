# Future work of Breytenbach (2024): its own study, for the 1,000 generations that it recommends.
kind: keepaway
run:
  env: { name: keepaway_3v2 }
  algorithm: { name: hyperneat }
paper:
  seeds: 20
  run: { generations: 1000 }
quick:
  seeds: 3
  run:
    population: 60
    generations: 15
    episodes: 5
    holdout: { candidates: 5, selection_episodes: 20, test_episodes: 100, map_episodes: 5 }
