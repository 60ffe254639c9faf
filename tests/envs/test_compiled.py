"""The SIMD functions, and the cache of compiled code."""

import os
import shutil
import subprocess
import sys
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
    assert list(package.rglob("episodes.step*.nbi"))
    callee = package / "envs" / "maze" / "simulation.py"
    callee.write_text(callee.read_text().replace("MAX_SPEED = 3.0", "MAX_SPEED = 0.5"))
    assert travelled() == pytest.approx(0.5 + 1 + 1.5)

    # A file in a folder's place refuses writing even to root.
    for cache in list(package.rglob("__pycache__")):
        shutil.rmtree(cache)
        cache.touch()
    blocked = str(package / "__init__.py")
    assert travelled(HOME=blocked, XDG_CACHE_HOME=blocked) == pytest.approx(0.5 + 1 + 1.5)


@pytest.mark.parametrize(
    ("imports", "constant"),
    [
        ("from values import GAIN", "GAIN"),
        ("import values", "values.GAIN"),
        ("from . import inner", "inner.GAIN"),
        ("import pathlib\nGAIN = int(pathlib.Path('values.py').read_text()[-1])", "GAIN"),
    ],
)
def test_an_edit_to_a_constant_of_a_plugins_kernel_takes_effect(imports, constant, tmp_path):
    package = tmp_path / "plugin"
    package.mkdir()
    (package / "inner.py").write_text("from values import GAIN")
    kernel = f"@kernel\ndef gain():\n    return {constant}\n"
    (package / "code.py").write_text(f"from stepstones.compiled import kernel\n{imports}\n{kernel}")
    script = "from plugin.code import gain; print(gain(), sum(gain.stats.cache_hits.values()))"
    for value, hits in ((2, 0), (2, 1), (3, 0)):
        (tmp_path / "values.py").write_text(f"GAIN = {value}")
        out = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True)
        assert out == f"{value} {hits}\n"
