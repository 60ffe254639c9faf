"""For each line of input, run some generations of evosax on a gymnax task, on the CPU.

A generation is as large as a default one of ours: 150 genomes, with 3 episodes each. The network is
the smallest that evosax offers, one layer from inputs to outputs, as NEAT's first ones are.
"""

import os
import sys

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
from evosax.algorithms import SimpleGA
from evosax.problems import GymnaxProblem
from evosax.problems.networks import MLP

POPULATION, EPISODES, GENERATIONS = 150, 3, 10
OUTPUTS = {"CartPole-v1": 2, "Acrobot-v1": 3, "Pendulum-v1": 1}

task = sys.argv[1]


def action_of(outputs: jax.Array, key: jax.Array) -> jax.Array:
    return 2 * jax.numpy.tanh(outputs) if task == "Pendulum-v1" else outputs.argmax(-1)


policy = MLP(layer_sizes=(OUTPUTS[task],), output_fn=action_of)
problem = GymnaxProblem(task, policy, num_rollouts=EPISODES, use_normalize_obs=False)
key = jax.random.key(0)
search = SimpleGA(POPULATION, problem.sample(key))
founders = jax.vmap(problem.sample)(jax.random.split(key, POPULATION))
parameters, problem_state = search.default_params, problem.init(key)
state = search.init(key, founders, jax.numpy.full(POPULATION, jax.numpy.inf), parameters)


@jax.jit
def generation(state: object, key: jax.Array) -> tuple[object, jax.Array]:
    """As one compiled function, so that XLA drops the trajectories, which nothing reads."""
    key, asking, playing, telling = jax.random.split(key, 4)
    population, state = search.ask(asking, state, parameters)
    returns = problem.eval(playing, population, problem_state)[0]
    return search.tell(telling, population, -returns, state, parameters)[0], key


for _ in sys.stdin:
    for _ in range(GENERATIONS):
        state, key = jax.block_until_ready(generation(state, key))
    print("played", GENERATIONS, flush=True)
