# Ours: claim M5 of Velez & Clune (2014) with stocks from the Medium Maze, which fitness can solve.
kind: maze_transfer
run:
  algorithm: { name: rtneat }
  population: 250
seed_set: 2
source: maze_medium
controls: []
sample_every: 5
exploration_radar: false
paper:
  networks: 30
  most_runs: 30
  most_fitness_runs: 33
  source_generations: 1000
  exploration_generations: 50
  adaptation_generations: 2000
quick:
  networks: 3
  most_runs: 6
  source_generations: 300
  exploration_generations: 20
  adaptation_generations: 20
