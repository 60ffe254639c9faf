# Velez & Clune (2014), section 3, by the algorithm that they ran.
kind: maze_transfer
run:
  algorithm: { name: rtneat }
  population: 250
sample_every: 5
exploration_radar: false
paper:
  source: maze_hard
  networks: 50
  most_runs: 400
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
