"""The manual's simulations run, and do what their pages say."""

import re
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[3]
TUTORIAL = "docs/tutorials/double_pole.md"


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Other tests have the other cores.

    def run(parts):
        exec("\n".join(parts), names := {"__name__": "__main__"})
        return names

    return run


def test_the_puck_comes_to_rest(follow):
    assert abs(follow(blocks("docs/simulations.md"))["info"]["measures"]["x"]) < 0.2


def test_the_tutorial_solves_the_examples_double_pole_and_films_it(follow, tmp_path):
    parts, example = blocks(TUTORIAL), (ROOT / "examples/double_pole.py").read_text("utf-8")
    assert all(part in example for part in parts[:3])
    names = follow(parts[:-1])
    assert names["run"].summary["holdout_objective"] == 100_000 and not names["terminated"]
    assert Image.open(tmp_path / "double_pole.gif").n_frames > 50


@pytest.mark.slow
def test_the_tutorials_comparison(follow):
    solved = follow(blocks(TUTORIAL))["runs"].groupby("algorithm")["solved_at"].count()
    assert solved["neat"] > solved["rtneat"]
