# Lehman & Stanley (2011): 40 runs of 250,000 evaluations, from networks without direct links.
kind: maze_deception
run:
  algorithm: { name: neat, direct_links: false }
  population: 250
paper:
  seeds: 40
  run: { generations: 1000 }
quick:
  seeds: 8
  run: { generations: 200 }
