# Ours: the larger teams that Breytenbach (2024) lists as future work. Cycles end a run, not
# generations.
kind: keepaway_transfer
run:
  algorithm: { name: hyperneat }
  generations: 100000
source: keepaway_3v2
targets: [keepaway_4v3, keepaway_5v4, keepaway_6v5]
variant: os
compared: [me_os]
paper:
  seeds: 8
  cycles: 4000000
quick:
  seeds: 3
  cycles: 200000
  run:
    population: 60
    episodes: 5
    holdout: { candidates: 5, selection_episodes: 20, test_episodes: 100, map_episodes: 5 }
