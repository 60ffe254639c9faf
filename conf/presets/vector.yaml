# Defaults on a function of a plain vector, which has no layers.
run:
  population: 100
  generations: 300
  episodes: 3
  holdout:
    candidates: 10
    selection_episodes: 20
    test_episodes: 100
algorithm:
  ga: { layers: [] }
  cma_es: { layers: [] }
