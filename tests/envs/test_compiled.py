"""The SIMD functions, and the cache of compiled code."""

import ast
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from stepstones.compiled import functions, lanes

ROOT = Path(__file__).parents[2]
STEP = """
import gymnasium, stepstones
env = gymnasium.make("stepstones/MazeHard-v0")
env.reset()
print(sum(env.step([0, 1])[4]["position"][0] for _ in range(3)), stepstones.__file__)
"""


def test_polynomials_equal_numpys_functions():
    @numba.njit
    def apply(values, results):
        for at in range(0, len(values), lanes.WIDTH):
            own = lanes.load(values, at)
            sine, cosine = functions.sin_cos_degrees(own * 4.5 + 180.0)
            for row, result in enumerate((functions.exp(own), functions.sin(own), sine, cosine)):
                lanes.store(results[row], at, result)

    values = np.linspace(-40, 40, 16_000, dtype=np.float32)
    results = np.empty((4, len(values)), np.float32)
    apply(values, results)
    angles = np.radians(values * 4.5 + 180.0)
    assert_allclose(results[0], np.exp(values), rtol=1e-5)
    assert_allclose(results[1:], [np.sin(values), np.sin(angles), np.cos(angles)], atol=1e-5)


@pytest.mark.slow
def test_an_edit_to_a_callee_takes_effect_and_an_unwritable_install_runs(tmp_path):
    package = tmp_path / "stepstones"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "envs", package / "envs", ignore=ignore)
    for name in ("__init__.py", "_released.py"):
        shutil.copy(ROOT / "src" / "stepstones" / name, package)

    def travelled(**variables):
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
        script = ["-c", STEP]
        out = subprocess.check_output([sys.executable, *script], cwd=tmp_path, env=environment)
        assert str(package).encode() in out
        return float(out.split()[0]) - 3 * 36

    assert travelled() == pytest.approx(0.5 + 1.5 + 3)
    assert list(package.rglob("*episodes.step*.nbi"))
    callee = package / "envs" / "maze" / "simulation.py"
    callee.write_text(callee.read_text().replace("MAX_SPEED = 3.0", "MAX_SPEED = 0.5"))
    assert travelled() == pytest.approx(0.5 + 1 + 1.5)

    # A file in a folder's place refuses writing even to root.
    for cache in list(package.rglob("__pycache__")):
        shutil.rmtree(cache)
        cache.touch()
    blocked = str(package / "__init__.py")
    assert travelled(HOME=blocked, XDG_CACHE_HOME=blocked) == pytest.approx(0.5 + 1 + 1.5)


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Import `plugin.code` anew from these files, in a new place, with one cache for the test."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] in ("plugin", "values")]:
            del sys.modules[name]

    def load(code, values=""):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        (folder / "plugin").mkdir()
        (folder / "plugin" / "__init__.py").touch()
        (folder / "plugin" / "inner.py").write_text("from values import *")
        (folder / "plugin" / "code.py").write_text(f"from stepstones.compiled import *\n{code}")
        (folder / "values.py").write_text(values)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.chdir(folder)
        forget()
        return importlib.import_module("plugin.code")

    yield load
    forget()


def result_and_hits(function, *arguments):
    return function(*arguments), sum(function.stats.cache_hits.values())


HELPER = "from stepstones.compiled import helper\n@helper\ndef get(x={}):\n    return x\n"


@pytest.mark.parametrize(
    ("imports", "expression", "values"),
    [
        ("from values import GAIN", "GAIN", "GAIN = {}"),
        ("import values", "values.GAIN[1]", "import numpy\nGAIN = numpy.array([0, {}])"),
        ("from . import inner", "inner.GAIN", "GAIN = {}"),
        ("import pathlib\nGAIN = (int(pathlib.Path('values.py').read_text()),)", "GAIN[0]", "{}"),
        ("from values import get", "get()", HELPER),
    ],
)
def test_an_edit_takes_effect_and_versions_share_a_cache(imports, expression, values, fresh):
    code = f"{imports}\n@kernel\ndef gain():\n    return {expression}\n"
    for value, hits in ((2, 0), (3, 0), (2, 1), (3, 1)):
        assert result_and_hits(fresh(code, values.format(value)).gain) == (value, hits)


def test_an_edit_to_a_plugins_extension_of_numba_changes_its_kernels_entry(fresh):
    code = "import values\n@kernel\ndef gain():\n    return 1\n"
    entries = [fresh(code, f"def unused(): return {n}").gain._cache.entry(()) for n in (2, 2, 3)]
    assert entries[0] == entries[1] != entries[2]


def test_comments_docstrings_and_layout_do_not_count(fresh):
    plain = "@helper\ndef twice(x): return 2 * x\n@kernel\ndef f(x): return twice(x) if x else 0"
    spread = '''
"""A module."""

@helper
def twice(x):
    """Doubles."""
    return (2 *  # A comment.
            x)

@kernel
def f(
    x,
):
    """A kernel."""
    return (
        twice(x)
        if x
        else 0
    )
'''
    assert result_and_hits(fresh(plain).f, 4) == (8, 0)
    assert result_and_hits(fresh(spread).f, 4) == (8, 1)
    assert result_and_hits(fresh(spread).f, 4.5) == (9, 0)


def test_closures_and_the_order_of_an_arguments_fields_count(fresh):
    code = """
import collections
Pair = collections.namedtuple("Pair", open("values.py").read()[1:])
def scaled(gain):
    return kernel(lambda pair: gain * pair.a)
"""
    for fields, gain, expected in (("a b", 2, 2), ("a b", 3, 3), ("b a", 3, 30)):
        module = fresh(code, f"#{fields}")
        assert module.scaled(gain)(module.Pair(1, 10)) == expected


def test_a_constant_that_changes_after_a_compile_spoils_no_entry(fresh):
    code = "GAIN = 2\n@helper\ndef get(): return GAIN\n@kernel\ndef gain(x): return get()"
    module = fresh(code)
    assert module.gain(1) == 2
    module.GAIN = 3
    module.gain(1.0)  # numba links the helper that it compiled before.
    module = fresh(code)
    module.GAIN = 3
    assert result_and_hits(module.gain, 1.0) == (3, 0)


def test_a_cache_that_cannot_be_written_is_still_read(fresh, monkeypatch, tmp_path):
    code = "@kernel\ndef one(): return 1"
    assert result_and_hits(fresh(code).one) == (1, 0)
    shutil.move(tmp_path / "cache", tmp_path / "image")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "image"))

    def refuse(**options):
        raise PermissionError

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert result_and_hits(fresh(code).one) == (1, 1)
    assert result_and_hits(fresh(code.replace("1", "2")).one) == (2, 0)


def test_numbas_own_cache_is_left_alone():
    assert numba.core.caching.Cache.load_overload.__module__ == "numba.core.caching"


ENTRIES = """
from stepstones.algorithms.breeding import operators, species
from stepstones.envs.keepaway.game import simulation
from stepstones.envs.maze import episodes
for each in (operators.breed, species.assign, simulation.advance, episodes.play):
    print(each._cache.entry(()))
"""


def test_our_kernels_entries_follow_only_the_code_that_they_use(tmp_path):
    package = tmp_path / "stepstones"
    shutil.copytree(ROOT / "src/stepstones", package, ignore=shutil.ignore_patterns("__pycache__"))

    def entries(folder):
        output = subprocess.check_output([sys.executable, "-B", "-c", ENTRIES], cwd=folder)
        return np.array(output.split())

    before = entries(ROOT / "tests")
    assert b"None" not in before
    for path in package.rglob("*.py"):  # This drops every comment, and moves every line.
        path.write_text(
            '"""Another docstring."""\n' + ast.unparse(ast.parse(path.read_bytes())), "utf-8"
        )
    edits = {
        "contracts/batch.py": ("import numpy as np", "import numpy as np\nUNUSED = 1"),
        "algorithms/breeding/randomness.py": ("2.0 ** (-53)", "2.0 ** (-54)"),
        "envs/keepaway/game/robocup.py": ("ROBOCUP_DTYPE)\ndef ", "ROBOCUP_DTYPE)\ndef other"),
    }
    for name, (old, new) in edits.items():
        text = (package / name).read_text("utf-8")
        assert old in text
        (package / name).write_text(text.replace(old, new, 1), "utf-8")
    assert (entries(tmp_path) == before).tolist() == [False, True, False, True]
