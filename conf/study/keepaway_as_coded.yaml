# Breytenbach (2024) by its text and by its public code, with controls. Like the thesis, this study
# uses raw maps only, so the corrected maps get the fewest episodes possible.
kind: keepaway_as_coded
first_weights: 5
run:
  env: { name: keepaway_3v2 }
  algorithm: { name: hyperneat }
  holdout: { candidates: 5, selection_episodes: 40, test_episodes: 200, map_episodes: 1 }
paper:
  seeds: 10
quick:
  seeds: 2
  run:
    population: 60
    generations: 15
    episodes: 5
    holdout: { selection_episodes: 20, test_episodes: 100 }
