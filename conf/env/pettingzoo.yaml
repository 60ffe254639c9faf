# Set env.id to a PettingZoo parallel environment.
kind: pettingzoo
