# Needs env.id=, such as Hopper-v5, and the `envpool` extra.
kind: envpool
