# Needs env.id=, a parallel environment.
kind: pettingzoo
