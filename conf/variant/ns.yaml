# Novelty search.
scorer:
  name: novelty
presets:
  keepaway: { survivors: 0.1 } # Table 5 of Breytenbach's thesis (2024).
