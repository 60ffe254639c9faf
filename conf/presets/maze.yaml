# Defaults on the mazes. The population, the species, the one hidden node, the weight range and the
# rates of mutation are those of Lehman's Novelty Search C++ v1.0. The direct links are ours.
run:
  population: 250
  generations: 400
algorithm:
  neat:
    activation: sigmoid
    recurrent: true
    species: 16
    hidden: 1
    weight_limit: 3.0
    replace_rate: 0.0
    add_node: 0.005
