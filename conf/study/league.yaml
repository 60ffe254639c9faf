# Two sides evolved in turn. The game is team Keep-away, unless run.env.* names another.
kind: league
run:
  variant: { name: os, map: null }
  population: 24
  generations: 100000 # So that `ticks` ends each run.
paper:
  seeds: 5
  rounds: 6
  match_episodes: 400
  run:
    ticks: 1000000
    holdout: { candidates: 1, selection_episodes: 200, test_episodes: 50 }
quick:
  seeds: 1
  rounds: 3
  match_episodes: 100
  run:
    ticks: 200000
    holdout: { candidates: 1, selection_episodes: 30, test_episodes: 20 }
