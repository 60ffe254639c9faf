import gymnasium as gym
import numpy as np
import pytest

import stepstones


@pytest.fixture
def toy():
    """Makes a small environment class with the given members. Other processes get it by value."""

    class Toy(gym.Env):
        """Four steps. A test overrides what it needs."""

        observation_space = gym.spaces.Box(-1, 1, (2,))
        action_space = gym.spaces.Box(-1, 1, (1,))
        length = 4

        def observe(self):
            return self.np_random.uniform(-1, 1, 2).astype(np.float32)

        def reward(self, action):
            return 0.0

        def info(self):
            return {}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.steps, self.seed = 0, seed
            return self.observe(), self.info()

        def step(self, action):
            self.steps += 1
            return (
                self.observe(),
                self.reward(action),
                self.steps >= self.length,
                False,
                self.info(),
            )

    return lambda **members: type("Toy", (Toy,), members)


@pytest.fixture
def evolve(tmp_path):
    """A small run on an environment."""

    def run(env, **chosen):
        small = {"population": 12, "generations": 3, "episodes": 1, "jobs": 1, "output": tmp_path}
        small["holdout"] = {
            "candidates": 2,
            "selection_episodes": 2,
            "test_episodes": 4,
            "map_episodes": 1,
        }
        return stepstones.run(env=env, progress=False, **small | chosen)

    return run
