# Objective search.
scorer:
  name: objective
