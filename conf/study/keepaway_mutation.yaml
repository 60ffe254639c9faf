# Breytenbach (2024), with the "mutation rate" of its Table 6 read as the chance for each weight.
kind: keepaway
claims: [K3, K8]
run:
  env: { name: keepaway_3v2 }
  algorithm: { name: hyperneat, mutate_rate: 0.05 }
paper:
  seeds: 8
quick:
  seeds: 4
  run:
    population: 60
    generations: 15
    episodes: 5
    holdout: { candidates: 5, selection_episodes: 20, test_episodes: 100, map_episodes: 5 }
