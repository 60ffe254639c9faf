# Needs env.path=, a maze file.
kind: maze
