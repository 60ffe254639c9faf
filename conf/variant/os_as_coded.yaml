# Objective search, as the public code of Breytenbach's thesis (2024) behaves.
scorer:
  name: objective
map:
  name: map_as_coded
survivors: 0.3
