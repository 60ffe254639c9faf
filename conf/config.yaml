# Only what somebody chooses goes here. `stepstones list settings` shows every key and its default.
defaults:
  - _self_
  - env: maze_hard
  - algorithm: neat
  - variant: os
  - hydra_settings
