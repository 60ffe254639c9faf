"""Each tutorial runs from nothing to its picture, and shows what its text says."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    def follow(name, picture):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Other tests have the other cores.
        page, names = (TUTORIALS / f"{name}.md").read_text("utf-8"), {"__name__": "__main__"}
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
        assert len(Image.open(tmp_path / picture).convert("L").getcolors()) > 20
        return names

    yield follow
    plt.close("all")


def test_reinforcement_learning(follow):
    names = follow("reinforcement_learning", "learning.png")
    assert names["learned_time"] > 2 * names["fixed_times"]["random"]


@pytest.mark.slow
def test_comparing_methods(follow, tmp_path):
    names = follow("comparing_methods", "solved.png")
    assert names["run"].summary["solved_at"] is None
    assert names["tests"].set_index(["first", "second"]).loc[("ns", "os"), "p_holm"] < 0.05
    assert (tmp_path / "runs" / "compared" / "report" / "index.html").exists()


@pytest.mark.slow
def test_your_own_problem_and_algorithm(follow):
    names = follow("your_own", "wave.png")
    best = names["runs"].groupby("algorithm")["holdout_objective"].max()
    assert best.index.tolist() == ["CrossEntropy", "neat"]
    assert (best > -0.2 * names["WAVE"].var()).all()
