# NSGA-II over the objective and novelty.
scorer:
  name: pareto_novelty
