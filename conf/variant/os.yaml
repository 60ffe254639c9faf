# Objective search.
scorer:
  name: objective
presets:
  keepaway: { survivors: 0.3 } # Table 5 of Breytenbach's thesis (2024).
