# Needs env.id=module:name, a stepstones.Simulation or a function that makes one from env.kwargs.
kind: simulation
