# The question of Taylor, Whiteson & Stone (2006), on the RoboCup benchmark. The protocol is ours:
# every method gets the same simulated hours, and the searches keep their Keep-away presets.
kind: robocup
run:
  env: { rules: robocup }
  variant: { name: os, map: null }
  generations: 100000
games: { keepaway_3v2: 20, keepaway_4v3: 25 }
algorithms: [neat, hyperneat]
good_share: 0.9
paper:
  seeds: 8
  hours: [4, 8, 16, 32, 64, 128]
  baseline_episodes: 4000
  run:
    holdout: { candidates: 5, selection_episodes: 30, test_episodes: 500 }
quick:
  seeds: 3
  hours: [1, 2, 4]
  baseline_episodes: 500
  run:
    population: 50
    episodes: 5
    holdout: { candidates: 3, selection_episodes: 10, test_episodes: 100 }
