"""What is imported, beside the layers that import-linter holds."""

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
