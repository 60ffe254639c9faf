"""Imports go one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports_in(folder):
    found = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {prefix + alias.name for alias in node.names}
    return found


def ours_in(folder):
    return {name.split(".")[1] for name in imports_in(folder) if name.startswith("stepstones.")}


def test_each_layer_keeps_to_itself():
    assert ours_in("envs") == {"envs"}
    assert not ours_in("algorithms") & {"envs", "tasks", "search", "runs", "analysis"}
    assert "algorithms" not in ours_in("src/stepstones/analysis")
    assert "analysis" not in ours_in("src/stepstones/runs") | ours_in("src/stepstones/sweeps")


@pytest.mark.parametrize("folder", ["src", "envs", "algorithms"])
def test_nothing_imports_pickle(folder):
    assert not [name for name in imports_in(folder) if "pickle" in name]


def test_making_an_env_loads_no_search_or_plotting():
    script = """
import sys, gymnasium
gymnasium.make("stepstones:stepstones/MazeHard-v0").reset()
print(*{"hydra", "ribs", "pandas", "matplotlib", "neat", "pygame"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
