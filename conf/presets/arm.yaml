# Defaults on the arm.
run:
  population: 500
  generations: 200
algorithm:
  ga: { layers: [], initial_sigma: 0.1, iso_sigma: 0.1 }
  cma_es: { layers: [], sigma: 0.2 }
map:
  grid: { cells: 100 }
