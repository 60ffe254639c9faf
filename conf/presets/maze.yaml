# Defaults on the mazes. The population, the species, the one hidden node and the weight range are
# those of Lehman's Novelty Search C++ v1.0. The direct links and the mutation are ours, because his
# mutation rate of 0.6 applies to each child, and neat's applies to each weight.
# `algorithm=rtneat` is his algorithm.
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
