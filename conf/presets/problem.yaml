# Defaults on a Problem. These often need hidden nodes, so NEAT adds nodes and links more often.
run:
  population: 150
  generations: 300
  episodes: 3
  holdout:
    candidates: 10
    selection_episodes: 20
    test_episodes: 100
    map_episodes: 5
algorithm:
  neat:
    add_link: 0.3
    add_node: 0.1
