# Defaults on the mazes. The population, the species, the one hidden node and the weight range are
# those of Lehman's Novelty Search C++ v1.0. The direct links and the mutation are ours: his 0.6 is a
# chance for a child, and neat's is one for each weight. `algorithm=rtneat` is his algorithm.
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
