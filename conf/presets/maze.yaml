# Defaults on the mazes. The population, the one hidden node, the weight range and the rates of
# mutation are those of Lehman's Novelty Search C++ v1.0; direct links and self-loops are ours.
run:
  population: 250
  generations: 400
algorithm:
  neat:
    activation: sigmoid
    recurrent: true
    self_loops: true
    hidden: 1
    weight_limit: 3.0
    replace_rate: 0.0
    add_node: 0.005
