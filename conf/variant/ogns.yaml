# Selection by a mix of the objective and genotypic novelty.
scorer:
  name: genotypic_hybrid
presets:
  keepaway: { survivors: 0.5 } # Our choice: the same as for ons.
