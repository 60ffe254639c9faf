# Ours: random selection in the Medium Maze, with every score drawn again at each review.
kind: maze_deception
run:
  algorithm: { name: rtneat }
  variant: { map: null, scorer: { redraw: true } }
  population: 250
envs: [maze_medium]
variants: [random]
first_seed: 100
paper:
  seeds: 24
  # Lehman allowed 1000 generations. These networks keep growing, so that costs far more.
  run: { generations: 400 }
quick:
  seeds: 4
  run: { generations: 200 }
