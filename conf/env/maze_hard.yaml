kind: maze
maze: hard
