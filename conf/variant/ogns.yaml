# The objective mixed with genotypic novelty.
scorer:
  name: genotypic_hybrid
presets:
  keepaway: { survivors: 0.5 } # Ours: as for ons.
