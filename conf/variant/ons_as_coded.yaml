# Hybrid search, as the public code of Breytenbach's thesis (2024) behaves.
# That code loads the objective's weight as 0, so this is ns_as_coded.
# For that code's first weights too, add algorithm.initial_weight=5.
scorer:
  name: novelty_as_coded
map:
  name: map_as_coded
survivors: 0.1
