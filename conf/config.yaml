# The main config chooses one option of each group, and holds no other default.
# `stepstones list settings` shows every key and its default.
defaults:
  - _self_
  - env: maze_hard
  - algorithm: neat
  - variant: os
  - hydra_settings
