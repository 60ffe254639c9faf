# Defaults of algorithm=cma_es_shared on Keep-away. They override the environment's own presets.
environments:
  keepaway: &both
    run:
      population: 24
      episodes: 8
      generations: 600
      cutoff: 600
      holdout: { candidates: 2, selection_episodes: 400 }
  keepaway_team: *both
