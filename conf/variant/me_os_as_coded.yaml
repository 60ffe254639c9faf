# Objective search with the map, as the public code of Breytenbach's thesis (2024) behaves.
scorer:
  name: objective
map:
  name: map_as_coded
  owners_survive: 0.6
