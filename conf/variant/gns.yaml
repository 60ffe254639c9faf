# Genotypic novelty search.
scorer:
  name: genotypic
