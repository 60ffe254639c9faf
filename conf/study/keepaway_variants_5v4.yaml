# Future work of Breytenbach (2024): its six variants at 5 v 4.
kind: keepaway_variants
run:
  env: { name: keepaway_5v4 }
  algorithm: { name: hyperneat }
paper:
  seeds: 20
quick:
  seeds: 3
  run:
    population: 60
    generations: 15
    episodes: 5
    holdout: { candidates: 5, selection_episodes: 20, test_episodes: 100, map_episodes: 5 }
