kind: maze
random:
  maze_seed: 0
