# Future work of Breytenbach (2024): novelty and maps over the three measures that it proposes.
kind: keepaway_variants
run:
  env: { name: keepaway_3v2, measures: [distance_travelled, pass_length, pass_opening] }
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
