# Lehman & Stanley (2011), by their own algorithm: 40 runs of 250,000 evaluations.
kind: maze_deception
run:
  algorithm: { name: rtneat }
  variant: { map: null }
  population: 250
paper:
  seeds: 40
  run: { generations: 1000 }
quick:
  seeds: 4
  run: { generations: 200 }
