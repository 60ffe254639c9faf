# The objective mixed with novelty.
scorer:
  name: hybrid
presets:
  keepaway: { survivors: 0.5 } # Table 5 of Breytenbach's thesis (2024).
