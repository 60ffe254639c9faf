# The definitions that a report gives for its terms. An environment explains its own task and measures.
always:
  variant: A set of runs that differ only in their seed. Its name says what sets it apart.
  genome: What the search varies. It stands for a network that chooses the actions, or is a plain vector.
  evaluation: One genome's episodes in one generation. Budgets are counted in evaluations.
  return: The sum of an episode's rewards.
  objective: A genome's mean return in an evaluation. Higher is better.
  champion: The genome that a run offers as its result.
  held-out score: The champion's mean return on episodes that played no part in the search.
  search score: The highest objective that the search saw.
  A12: The chance that a run of one variant has a higher value than a run of another.
  p (Holm): A p-value, raised to allow for the number of pairs that were tested.
maps:
  measure: A number that says how a genome behaved, not how well.
  map: Cells over some measures, each with the best genome found that behaves that way.
  elite: The genome that a cell holds.
  raw map: A map as the search saw it, luck included.
  corrected map: Under noise, a map whose elites were evaluated again on fresh episodes, and moved to the cells that those episodes gave.
  QD-score: The quality-diversity score, which is the sum over a map's elites of (objective − offset). The offset is the task's lowest objective, and each caption gives it.
variant:
  os: Objective search, which breeds from the genomes with the highest objective.
  ns: Novelty search, which breeds from those that behave least like any seen before.
  ons: Breeds by a mix of the objective and novelty.
  gns: Breeds from the genomes that differ most from others, whatever they do.
  ogns: Breeds by a mix of the objective and how much a genome differs from the others.
  nslc: Breeds by novelty, and by beating the genomes that behave most alike.
  me_os: MAP-Elites with objective search. Part of each generation is bred from the map's elites.
  me_ns: MAP-Elites with novelty search. Part of each generation is bred from the map's elites.
  me_ons: MAP-Elites with a mix of the objective and novelty. Part is bred from the map's elites.
  me_robust: MAP-Elites that evaluates its elites again, so that luck does not keep them there.
  nsga2: NSGA-II, which breeds from the best Pareto fronts, and within one from the least crowded.
  pareto_ns: NSGA-II with two objectives, which are the task's objective and novelty.
  mome: Multi-objective MAP-Elites, which breeds from a Pareto front in each of the map's cells.
  random: A control, which breeds from genomes chosen by chance.
algorithm:
  neat: NEAT, which evolves a network's links and nodes as well as its weights.
  rtneat: Steady-state NEAT, in which each child takes the place of one poor genome.
  hyperneat: HyperNEAT, which evolves a small network, a CPPN, that paints a larger one's weights.
  cma_es: An evolution strategy over the weights of a fixed network.
  cma_es_shared: An evolution strategy over one small network that scores each action.
  ga: A genetic algorithm over the weights of a fixed network.
# The columns that a run or any map logs. A part describes its own.
columns:
  generation: The generation's number, from 0.
  evaluations: The evaluations so far.
  ticks: The time steps simulated so far.
  best_objective: The highest objective in each generation. It falls if the best genome is lost or unlucky.
  mean_objective: The mean objective of each generation.
  best_score: The highest score that selection used in a generation, such as a novelty.
  mean_score: The mean of the scores that selection used in a generation.
  genome_size: The mean number of genes or weights in a genome.
  front_size: The number of genomes on the run's Pareto front, which no other beats in all objectives.
  hypervolume: The volume between the reference and the Pareto front as the search saw it.
  map_cells: The number of the map's cells that are filled.
  map_coverage: The share of the map's cells that are filled.
  map_best: The highest objective in the map.
  qd_score: The sum over the map's elites of (objective − offset). The offset is the task's floor, or else 0.
# Names that any algorithm may use in a network's diagram.
diagrams:
  bias: A constant 1 as an input. As a CPPN's output, the constant that a painted node adds to its sum.
