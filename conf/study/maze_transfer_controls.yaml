# Ours: maze_transfer_rtneat on fresh seeds, with more controls and a mirrored maze, and no Fitness.
kind: maze_transfer
run:
  algorithm: { name: rtneat }
  population: 250
seed_set: 1
controls: [Naive, NCC, Random Search, Random Redrawn, Redrawn Weights, Shuffled Weights]
mirror: true
most_fitness_runs: 0
sample_every: 5
exploration_radar: false
paper:
  source: maze_hard
  networks: 24
  most_runs: 24
  source_generations: 2000
  exploration_generations: 50
  adaptation_generations: 2000
quick:
  source: maze_medium
  networks: 3
  most_runs: 6
  source_generations: 300
  exploration_generations: 20
  adaptation_generations: 20
