# NEAT on neat-python's own genome and species set, which are slower.
name: neat
classes: stock
