# The future work of Velez & Clune (2014), by their algorithm: M1 to M4 and M6 in generated mazes.
kind: maze_generalisation
run:
  algorithm: { name: rtneat }
  population: 250
seed_set: 3
controls: [Naive, NCC, Random Search]
most_fitness_runs: 0
first_maze: 100
shapes:
  wide: { size: 450, corridor: 55 }
  curved: { size: 450, corridor: 55, curvature: 1 }
  narrow: { size: 280, corridor: 35 }
  narrow_curved: { size: 280, corridor: 35, curvature: 1 }
both_radars: true
sample_every: 5
paper:
  source: maze_hard
  mazes: 10
  networks: 12
  most_runs: 12
  source_generations: 2000
  exploration_generations: 10
  adaptation_generations: 20
quick:
  source: maze_medium
  mazes: 4
  networks: 3
  most_runs: 6
  source_generations: 300
  exploration_generations: 5
  adaptation_generations: 10
