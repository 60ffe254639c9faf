# NSGA-II: selection by Pareto fronts and crowding. Needs objectives=.
scorer:
  name: nsga2
