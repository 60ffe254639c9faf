"""For each line of input, play 250 Kheperax episodes of 400 steps on the CPU, a few times over."""

import os
import sys

os.environ["JAX_PLATFORMS"] = "cpu"

import jax

# Kheperax 0.2.0 uses two names that JAX has dropped.
jax.tree_leaves, jax.tree_map = jax.tree.leaves, jax.tree.map

from kheperax.tasks.config import KheperaxConfig  # noqa: E402
from kheperax.tasks.main import KheperaxTask  # noqa: E402

POPULATION, BATCHES = 250, 3

key, config = jax.random.PRNGKey(0), KheperaxConfig.get_default()
config.episode_length = 400
env, network, scoring = KheperaxTask.create_default_task(config, key)
inputs = jax.numpy.zeros((POPULATION, env.observation_size))
weights = jax.vmap(network.init)(jax.random.split(key, POPULATION), inputs)
# Asking only for fitness and descriptor lets XLA skip what else the scoring function returns.
play = jax.jit(lambda weights, key: scoring(weights, key)[:2])
for _ in sys.stdin:
    for _ in range(BATCHES):
        jax.block_until_ready(play(weights, key))
    print("played", POPULATION * BATCHES, flush=True)
