# Ours: claims M1 and M5 of maze_transfer in generated mazes, with robots from several mazes.
kind: maze_generalisation
run:
  algorithm: { name: neat, direct_links: true }
  population: 250
# The Large Maze's size, and as near to its corridors as divides it.
test_maze: { size: 450, corridor: 55 }
paper:
  sources: [maze_hard, maze_medium]
  mazes: 30
  networks: 12
  random_sources: 8
  random_networks: 8
  most_runs: 60
  source_generations: 2000
  exploration_generations: 10
  adaptation_generations: 20
quick:
  sources: [maze_medium]
  mazes: 5
  networks: 5
  random_sources: 3
  random_networks: 3
  most_runs: 10
  source_generations: 200
  exploration_generations: 5
  adaptation_generations: 10
