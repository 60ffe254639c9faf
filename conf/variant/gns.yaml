# Genotypic novelty search.
scorer:
  name: genotypic
presets:
  keepaway: { survivors: 0.1 } # Ours: as for ns.
