# Set env.path to a maze file.
kind: maze
