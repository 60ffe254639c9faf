# The objective mixed with novelty.
scorer:
  name: hybrid
