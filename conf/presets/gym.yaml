# Defaults on Gymnasium and PettingZoo environments, which step in Python and so get shorter runs.
run:
  population: 150
  generations: 30
  episodes: 3
  holdout:
    candidates: 10
    selection_episodes: 20
    test_episodes: 100
    map_episodes: 5
