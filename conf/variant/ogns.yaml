# The objective mixed with genotypic novelty.
scorer:
  name: genotypic_hybrid
