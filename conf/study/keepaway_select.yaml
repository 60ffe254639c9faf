# Table 4 of Breytenbach (2024). It gives one figure a setting and no run length, so the seeds are
# ours and the generations are those of its main study.
kind: keepaway_select
run:
  env: { name: keepaway_3v2 }
  algorithm: { name: hyperneat }
variants: [os, ns, ons]
percentages: [10, 30, 50, 70, 90]
paper:
  seeds: 10
quick:
  seeds: 3
  run:
    population: 60
    generations: 10
    episodes: 5
    holdout: { candidates: 5, selection_episodes: 20, test_episodes: 100, map_episodes: 1 }
