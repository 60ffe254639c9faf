kind: maze
maze: large
