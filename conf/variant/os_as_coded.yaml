# Objective search, as the public code of Breytenbach's thesis (2024) behaves.
# For that code's first weights too, add algorithm.initial_weight=5.
scorer:
  name: objective
map:
  name: map_as_coded
survivors: 0.3
