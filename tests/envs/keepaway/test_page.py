"""The documentation page against the live environments."""

import ast
import dataclasses
import re
from pathlib import Path

import gymnasium as gym
import pettingzoo
import pytest
from PIL import Image

from stepstones.envs.keepaway import TASKS
from stepstones.envs.keepaway.settings import Settings

PAGE = (Path(__file__).parents[3] / "docs" / "keepaway.md").read_text(encoding="utf-8")


def table(first_heading):
    """The rows of the table whose first column has this heading."""
    lines = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)[1]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines.splitlines()]


def worth(formula, task):
    """The value of a formula such as `1.5K − 0.5` for a task's team sizes."""
    python = re.sub(r"(\d)([KT(])", r"\1*\2", formula.replace("−", "-"))
    return eval(python, {"K": TASKS[task]["keepers"], "T": TASKS[task]["takers"]})


def test_the_facts_cover_every_id():
    documented = {}
    for robocup, thesis, strict, *numbers in table("RoboCup rules"):
        documented[robocup] = ("robocup", *map(int, numbers))
        documented[thesis] = ("thesis", *map(int, numbers))
        documented[strict] = ("strict", *map(int, numbers))
    assert documented.keys() == TASKS.keys()
    for task, facts in documented.items():
        env = gym.make(task).unwrapped
        teams = (env.settings.rules, env.settings.keepers, env.settings.takers)
        assert facts == (*teams, *env.observation_space.shape, env.action_space.n)


@pytest.mark.parametrize("task", TASKS)
def test_shapes_and_bounds_are_those_of_the_spaces(task):
    space, bounds = gym.make(task).observation_space, []
    for indices, count, _, _, low, high in table("Index at 3 v 2"):
        start = len(bounds)
        bounds += [(float(low), float(high))] * worth(count, task)
        assert "3v2" not in task or indices == f"{start}–{len(bounds) - 1}"
    assert bounds == list(zip(space.low, space.high, strict=True))

    assert dict(gym.make(task, observation="bev").observation_space) == {
        key: gym.spaces.Box(worth(low, task), worth(high, task), worth(shape, task), dtype)
        for key, shape, dtype, _, low, high in table("Key")
    }
    state_size = re.search(r"`state\(\)` .* has (.*) float32", PAGE)[1]
    assert pettingzoo.make("aec", task).state_space.shape == (worth(state_size, task),)


def test_the_defaults_are_the_real_ones():
    documented = {name: ast.literal_eval(default) for name, default, *_ in table("Argument")}
    assert documented == dataclasses.asdict(Settings()) | {"render_mode": None}


def test_the_examples_play_to_the_end_and_report_the_listed_measures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert len(examples) == 3
    for example in examples:
        names = {}
        exec(example, names)
        assert list(names["info"]["measures"]) == [row[0] for row in table("Measure")]
    with Image.open("episode.gif") as recording:
        assert (recording.n_frames, recording.info["duration"]) == (names["info"]["cycles"], 100)
