# Velez & Clune (2014), section 3. Its networks start without direct links; ours have them, since
# without them objective search solved the Hard Maze in 1 of the 40 runs of maze_deception.
kind: maze_transfer
run:
  algorithm: { name: neat, direct_links: true }
  population: 250
sample_every: 5
paper:
  source: maze_hard
  networks: 50
  most_runs: 400
  source_generations: 2000
  exploration_generations: 50
  adaptation_generations: 2000
quick:
  source: maze_medium
  networks: 5
  most_runs: 20
  source_generations: 200
  exploration_generations: 20
  adaptation_generations: 30
