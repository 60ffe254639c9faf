# Novelty search with local competition.
scorer:
  name: local_competition
presets:
  keepaway: { survivors: 0.5 } # Our choice: the same as for ons.
