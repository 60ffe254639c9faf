# Novelty search, as the public code of Breytenbach's thesis (2024) behaves.
scorer:
  name: novelty_as_coded
map:
  name: map_as_coded
survivors: 0.1
