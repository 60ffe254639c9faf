kind: maze
maze: medium
