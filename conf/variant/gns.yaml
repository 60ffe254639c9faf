# Genotypic novelty search.
scorer:
  name: genotypic
presets:
  keepaway: { survivors: 0.1 } # Our choice: the same as for ns.
