# A control, in which selection uses random scores.
scorer:
  name: random
