# The control: scores are noise.
scorer:
  name: random
