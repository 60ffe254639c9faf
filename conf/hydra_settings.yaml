# The defaults of Hydra's own settings. `docs/hydra.md` says which of Hydra's keys may be changed.
defaults:
  - override hydra/launcher: joblib
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null # Each run writes its own config.yaml.
  job:
    name: stepstones
  run:
    dir: ${output}
  sweep:
    dir: ${output}
    subdir: .
