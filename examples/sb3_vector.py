"""An adapter that lets Stable-Baselines3 train on a Gymnasium vector environment, such as ours.

envs = ForStableBaselines(gym.make_vec("stepstones/MazeHard-v0", 16, autoreset_mode="SameStep"))
"""

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv


def info_of(slot, info):
    """Return the info of one sub-environment, taken from a vector environment's `info`.

    Gymnasium stores an array under each `key`, and under `_key` a mask of the rows that are valid.
    """
    return {
        key: info_of(slot, value) if isinstance(value, dict) else value[slot]
        for key, value in info.items()
        if not key.startswith("_") and info[f"_{key}"][slot]
    }


class ForStableBaselines(VecEnv):
    """A Stable-Baselines3 `VecEnv` that wraps the Gymnasium vector environment `envs`.

    The sub-environments are not separate objects. So `get_attr` reads `envs` itself, and `set_attr`
    and `env_method` are not supported.
    """

    def __init__(self, envs):
        if envs.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            raise ValueError('make the environment with autoreset_mode="SameStep"')
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self):
        observations, info = self.envs.reset(seed=self._seeds, options=self._options[0])
        self.reset_infos = [info_of(slot, info) for slot in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        infos = [info_of(slot, info) for slot in range(self.num_envs)]
        for slot, entries in enumerate(infos):
            if "final_obs" in entries:
                infos[slot] = entries.pop("final_info", {})
                infos[slot]["terminal_observation"] = entries.pop("final_obs")
                self.reset_infos[slot] = entries
            infos[slot]["TimeLimit.truncated"] = bool(truncated[slot] and not terminated[slot])
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def close(self):
        self.envs.close()

    def get_images(self):
        return self.envs.render()

    def get_attr(self, attr_name, indices=None):
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name, value, indices=None):
        raise NotImplementedError("the sub-environments have no attributes of their own")

    def env_method(self, method_name, *method_args, indices=None, **method_kwargs):
        raise NotImplementedError("the sub-environments have no methods of their own")

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False for _ in self._get_indices(indices)]
