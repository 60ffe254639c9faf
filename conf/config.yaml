# Only what somebody chooses goes here. `stepstones list settings` shows every key and its default.
defaults:
  - _self_
  - env: maze_hard
  - algorithm: neat
  - variant: os
  - override hydra/launcher: joblib
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null # Each run writes its own config.yaml.
  job:
    name: stepstones
  sweep:
    subdir: .
