# Set env.id to an EnvPool id, such as Hopper-v5. Needs the `envpool` extra.
kind: envpool
