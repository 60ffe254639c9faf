# Defaults on the sphere.
run:
  population: 500
  generations: 200
algorithm:
  ga: { layers: [], initial_sigma: 0.5, iso_sigma: 0.5 }
  cma_es: { layers: [], sigma: 0.5 }
map:
  grid: { cells: 100 }
