"""Tasks whose genome is a plain vector."""

import json

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones import VectorProblem

HOLDOUT = {"candidates": 2, "selection_episodes": 2, "test_episodes": 3, "map_episodes": 2}
LOW, HIGH, BEST = np.array([10, -1, 0, 0]), np.array([12, 1, 5, 0.5]), np.array([11.5, -0.3, 4, 2])
AXES = {"ends": {"low": [10, 0], "high": [12, 0.5]}}


def bowl(x, seed):
    assert x.dtype == np.float64 and ((x >= LOW) & (x <= HIGH)).all()
    return -np.square(x - BEST).sum(axis=1), {"ends": x[:, [0, -1]], "second": x[:, 1]}


def noisy_bowl(x, seed):
    objectives, measures = bowl(x.copy(), seed)
    x[:] = np.nan  # The vectors are the function's to change.
    return objectives - np.random.default_rng(seed).random(len(x)), measures


BOWL, NOISY = (
    VectorProblem(f, 4, (LOW, HIGH), f is noisy_bowl, floor=-30, measures=["ends"], axes=AXES)
    for f in (bowl, noisy_bowl)
)
TWO = {"objectives": ["objective", "-second"], "reference": [-30, 1]}


def run(output, **chosen):
    small = {"population": 12, "generations": 3, "holdout": HOLDOUT, "jobs": 1}
    return stepstones.run(output=output, progress=False, **small | chosen)


class Wanderer(stepstones.Algorithm):
    """It has no policy, and often leaves the bounds."""

    def ask(self, count, parents):
        low, high = self.task.bounds
        return self.rng.normal((low + high) / 2, 2, (count, len(low))).astype(np.float32)

    def tell(self, batch, scores, improvements):
        pass

    def state(self):
        return {}

    def restore(self, state):
        pass


@pytest.mark.parametrize(
    ("algorithm", "tolerance"),
    [
        ("cma_es", 1e-3),
        ({"name": "cma_es", "strategy": "openai", "sigma": 0.05}, 0.1),
        ("ga", 0.1),
        ({"name": "ga", "variation": "sbx"}, 0.1),
    ],
    ids=str,
)
def test_the_best_vector_within_the_bounds_is_found(algorithm, tolerance, searched):
    search = searched(60, env=BOWL, algorithm=algorithm, population=20, **{"variant.map": None})
    assert_allclose(search.best.genomes[0], BEST.clip(LOW, HIGH), atol=tolerance)


@pytest.mark.parametrize(
    "algorithm", [{"name": "ga", "initial_sigma": 0.01}, {"name": "cma_es", "sigma": 0.01}]
)
def test_a_search_starts_at_the_centre_with_sigmas_in_the_vectors_unit(algorithm, searched):
    founders = np.array(searched(1, env=BOWL, algorithm=algorithm, population=400).latest.genomes)
    assert_allclose(founders.mean(axis=0), (LOW + HIGH) / 2, atol=0.002)
    assert_allclose(founders.std(axis=0), 0.01, rtol=0.15)


@pytest.mark.parametrize(
    ("algorithm", "variant", "env"),
    [
        ("ga", "me_robust", NOISY),
        ("ga", "ogns", BOWL),
        ("ga", "mome", BOWL),
        ("cma_es", "me_os", BOWL),
        ("cma_es", "nsga2", NOISY),
        (Wanderer, "pareto_ns", BOWL),
    ],
    ids=["deep", "genotypic", "mome", "cma_mae", "nsga2", "users"],
)
def test_each_keeps_the_contracts_and_resumes_exactly(algorithm, variant, env):
    stepstones.testing.check_plugin(algorithm, variant, env=env, episodes=1, **TWO)


def test_each_stored_solution_gets_its_stored_values(tmp_path, cli):
    done = run(tmp_path, env=BOWL, algorithm=Wanderer, **TWO)
    assert bowl(done.solution()[None], 0)[0] == done.summary["holdout_objective"]
    elites = np.array([done.solution(cell=cell) for cell in done.elites["cell"]])
    assert_allclose(bowl(elites, 0)[0], done.elites["objective"], rtol=1e-14)
    objectives, measures = bowl(np.array([done.solution(front=i) for i in done.front.index]), 0)
    assert_allclose(np.column_stack([objectives, measures["second"]]), done.front, rtol=1e-14)
    assert done.champion.task == done.champion.task.model_copy(deep=True)
    score = json.loads(cli("evaluate", done.folder, "--json")[1])
    assert score["objective"] == done.summary["holdout_objective"]
    for refused in (done.policy, lambda: stepstones.export(done.folder, tmp_path / "policy.py")):
        with pytest.raises(ValueError, match="is a plain vector, so it has no policy"):
            refused()


def test_a_run_goes_on_only_while_its_function_gives_what_it_gave(tmp_path):
    data = tmp_path / "data.txt"

    def fit(x, seed):
        return -abs(x[:, 0] - float(data.read_text()))

    chosen = {"env": VectorProblem(fit, 1, (0, 9), target=0.5), "algorithm": "ga"}
    data.write_text("3")
    first = run(tmp_path, **chosen)
    assert run(tmp_path, **chosen, generations=4).summary["resumed_at"] == [3]
    seeded = run(tmp_path, **chosen, init_from=str(first.folder), init_exact=True, generations=1)
    assert_array_equal(seeded.solution(), first.solution())
    with pytest.raises(ValueError, match="it is a vector of 1 numbers, and a vector of 4 numbers"):
        run(tmp_path, env=BOWL, algorithm="ga", init_from=str(first.folder))
    data.write_text("4")
    with pytest.raises(ValueError, match="play otherwise"):
        run(tmp_path, **chosen, generations=5)


def test_noise_that_was_not_declared_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="has noisy=false, but two seeds gave two results"):
        run(tmp_path, env=VectorProblem(noisy_bowl, 4, (LOW, HIGH)), algorithm="ga")


def test_a_target_or_a_flag_says_what_is_solved(searched):
    def flagged(x, seed):
        return x[:, 0], {"is_success": x[:, 0] < -0.5}

    env = VectorProblem(flagged, 1, (-1, 1), target=0.5)
    batch = searched(1, env=env, algorithm="ga").latest
    assert_array_equal(batch.successes, abs(batch.objectives) >= 0.5)


def scored(name, vectors, settings_for):
    played = settings_for(env=name, algorithm="ga").env.score(np.array(vectors, float), 0)
    return np.column_stack([played.returns, played.measures["x"], played.measures["y"]])


def test_the_benchmarks_by_hand(settings_for):
    spheres = [[2.048] * 100, [-5.12] * 100, [10.24] * 10 + [2.048] * 90]
    outside = 100 - 10 * (8.192 / 7.168) ** 2, 5 + 40 * 2.048, 102.4
    expected = [(100, 102.4, 102.4), (0, -256, -256), outside]
    assert_allclose(scored("sphere", spheres, settings_for), expected, atol=1e-9)
    arms = [[0] * 100, [np.pi / 50] * 100, [0] * 60 + [np.pi / 2] + [0] * 39]
    expected = [(100, 100, 0), (100, 0, 0), (100 - 0.99 * (np.pi / 2) ** 2, 60, 40)]
    assert_allclose(scored("arm", arms, settings_for), expected, atol=1e-9)


def returning(result):
    return VectorProblem(lambda x, seed: result(x), 2, (0, 1))


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        *(({"algorithm": name}, "evolves networks") for name in ("neat", "hyperneat", "rtneat")),
        ({"algorithm": "cma_es_shared"}, "evolves networks"),
        ({"algorithm": {"name": "cma_es", "layers": [4]}}, "no effect here"),
        ({"algorithm": {"name": "ga", "recurrent": True}}, "no effect here"),
        ({"algorithm": Wanderer, "env": "maze_hard"}, "lacks policy"),
        ({"env": VectorProblem(bowl, 4, (5, -5))}, r"low less than high.* has \(5.0, -5.0\)"),
        ({"env": VectorProblem(bowl, 4, (0, np.inf))}, "bounds must be"),
        ({"env": VectorProblem(bowl, 4, [(0, 1)] * 4)}, "one number or 4"),
        ({"env": VectorProblem(bowl, 4, 5)}, "bounds must be"),
        ({"env": {"name": "arm", "size": 100_000}, "population": 501}, "at most 50,000,000"),
        ({"env": returning(lambda x: x.sum())}, "a row for each of the 3 vectors"),
        ({"env": returning(lambda x: x)}, "name them in objectives="),
        ({"env": returning(lambda x: (x[:, 0], {"m": x.T}))}, "the measure m must have a row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_obeyed_is_refused_before_any_work(chosen, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        run(tmp_path, **{"env": "sphere", "algorithm": "ga"} | chosen)
    assert not any(tmp_path.iterdir())


def test_nan_from_the_function_ends_the_run(searched):
    with pytest.raises(ValueError, match="NaN or infinity as objective for row"):
        searched(1, env=returning(lambda x: np.where(x[:, 0] < 1, 0, np.nan)), algorithm="ga")


class Push(gym.Env):
    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return (
            0 * action,
            float(action[0]),
            self.steps == 3,
            False,
            {"energy": float(action[0]) ** 2},
        )


def push(policy, seed):
    (force,) = policy([0.0])
    return 3 * force, {"energy": 3 * float(force) ** 2, "side": force}


@pytest.mark.parametrize(
    "env",
    [
        {"id": Push, "measures": ["observation_0"], "reduce": {"energy": "sum"}},
        stepstones.Problem(push, 1, 1, measures=["side"]),
    ],
    ids=["gym", "problem"],
)
def test_an_objective_need_not_be_an_axis(env, searched):
    chosen = {"env": env, "population": 12, "episodes": 1}
    search = searched(1, objectives=["objective", "-energy"], **chosen)
    gains, energies = search.front.points.T
    assert len(search.task.axes) == 1 and len(gains) > 1
    assert_allclose(-energies, gains**2 / 3, rtol=1e-5)
    with pytest.raises(ValueError, match="unknown objective 'enrgy'"):
        searched(0, objectives=["objective", "-energy", "enrgy"], **chosen)


def test_a_function_may_have_the_name_of_one_of_our_environments(settings_for):
    def sphere(x, seed):
        return -(x**2).sum(axis=1)

    mine = settings_for(env=VectorProblem(sphere, 3, (0, 1)), algorithm="ga").env
    assert (mine.name, mine.function()) == ("sphere", sphere)
    assert settings_for(env="sphere", algorithm="ga").env.kind == "sphere"
