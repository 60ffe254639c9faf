"""The environments without the rest of the library, and in other people's."""

import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_equal

import stepstones  # noqa: F401

ROOT = Path(__file__).parents[2]


def names(requirements):
    return {re.match(r"[\w-]+", each)[0] for each in requirements}


def test_they_import_no_dependency_beyond_their_own_list():
    own = (ROOT / "requirements-envs.txt").read_text().splitlines()[1:]
    everything = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(own) < set(everything)
    used = subprocess.check_output([sys.executable, ROOT / "tests/envs/play_alone.py"], text=True)
    # numba imports PyYAML if it is there.
    assert set(used.split()) & names(everything) - {"pyyaml"} == names(own) - {"pygame-ce"}


def test_the_first_reset_says_that_it_compiles_and_a_later_process_says_nothing(tmp_path):
    script = "import gymnasium, stepstones; gymnasium.make('stepstones/MazeHard-v0').reset()"
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True).stderr
        for _ in range(2)
    )
    assert first == b"Compiling the simulation. This happens once, within a minute.\n"
    assert second == b""


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("KeepawayRoboCup-3v2", {"max_seconds": 5}),
        ("KeepawayRoboCup-3v2", {"max_seconds": 5, "observation": "bev"}),
        ("MazeHard", {"max_steps": 7}),
    ],
)
def test_the_adapter_gives_stable_baselines_what_its_own_vector_form_does(name, arguments):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    adapter = runpy.run_path(str(ROOT / "examples/sb3_vector.py"))["ForStableBaselines"]
    task = f"stepstones/{name}-v0"
    ours = adapter(gym.make_vec(task, 3, autoreset_mode="SameStep", **arguments))
    theirs = vec_env.DummyVecEnv([lambda: gym.make(task, **arguments)] * 3)
    assert ours.seed(5) == theirs.seed(5)
    assert_equal(ours.reset(), dict(own) if isinstance(own := theirs.reset(), dict) else own)
    ends = 0
    for _ in range(40):
        actions = np.array([ours.action_space.sample() for _ in range(3)])
        result = ours.step(actions)
        assert_equal(result, theirs.step(actions))
        ends += result[2].sum()
    assert ends > 5
    with pytest.raises(ValueError, match="SameStep"):
        adapter(gym.make_vec(task))
