# Selection by a mix of the objective and novelty.
scorer:
  name: hybrid
presets:
  keepaway: { survivors: 0.5 } # Table 5 of Breytenbach's thesis (2024).
