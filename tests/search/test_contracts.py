"""What the contracts offer a part, and what they refuse."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones.search.evaluators.local import SteppedEvaluator
from stepstones.search.stepping import VectorRunner
from stepstones.testing import check_plugin

SHORT = {"name": "maze_medium", "max_steps": 40}


@pytest.fixture
def run(tmp_path):
    small = {"env": SHORT, "population": 12, "generations": 3, "output": tmp_path}
    return lambda **chosen: stepstones.run(progress=False, **small | chosen)


class Linear(stepstones.Policy):
    def __init__(self, genomes):
        self.weights = np.array(genomes)

    def act(self, observations, slots):
        return np.tanh(np.einsum("si,sio->so", observations, self.weights[self.owners[slots]]))


class Matrix(stepstones.Encoding):
    def policy(self, genomes):
        return Linear(genomes)


class Steady(stepstones.Algorithm):
    """Replaces its worst members five at a time, after scoring them all again."""

    encoding_type, ask_size = Matrix, 5

    def meet(self, scorer, elite_map):
        self.scorer, self.asked = scorer, []
        self.members = stepstones.Batch.empty(len(self.task.measures), len(self.task.axes))

    def ask(self, count, parents):
        self.asked.append((count, len(parents)))
        shape = self.task.interface.inputs, self.task.interface.outputs
        best = self.members.genomes[0] if len(self.members) else 0
        return [best + self.rng.normal(0, 1, shape) for _ in range(count)]

    def tell(self, batch, scores, improvements):
        members = self.members + batch
        self.members = members.take(np.argsort(-self.scorer.rescore(members), kind="stable")[:8])

    def state(self):
        return self.pack_batch(self.members)

    def restore(self, state):
        self.members = self.unpack_batch(state)


class Hoard(stepstones.EliteMap):
    """An unstructured archive with only the required methods, and a length."""

    def __init__(self, settings, context, algorithm):
        super().__init__(settings, context, algorithm)
        self.kept = stepstones.Batch.empty(len(self.task.measures), len(self.task.axes))

    def __len__(self):
        return len(self.kept)

    def add(self, batch):
        for row, behaviour in enumerate(batch.behaviours):
            if (np.linalg.norm(self.kept.behaviours - behaviour, axis=1) > 0.03).all():
                self.kept += batch.take([row])
        return np.zeros(len(batch))

    def elites(self):
        return self.kept

    def state(self):
        return self.algorithm.pack_batch(self.kept)

    def restore(self, state):
        self.kept = self.algorithm.unpack_batch(state)


class Stretch(stepstones.Descriptor):
    """One axis: x, over the furthest seen so far."""

    names, furthest = ("reach",), 1.0

    def learn(self, batch):
        before, self.furthest = self.furthest, max(self.furthest, batch.measures[:, 0].max())
        return self.furthest > before

    def describe(self, measures):
        return measures[:, :1] / self.furthest

    def state(self):
        return {"furthest": self.furthest}

    def restore(self, state):
        self.furthest = state["furthest"]


def variant_of(base, **members):
    return type(base.__name__, (base,), members)


def test_an_algorithm_may_work_in_small_batches(searched):
    search = searched(2, env=SHORT, algorithm=Steady, variant="me_ns", population=12)
    assert search.algorithm.asked == [(5, 0), (5, 3), (2, 1), (5, 3), (5, 3), (2, 1)]
    assert search.latest.ids.tolist() == list(range(12, 24))
    assert [row["evaluations"] for row in search.history] == [12, 24]


@pytest.mark.parametrize("variant", ["os", "ons", "gns", "me_robust"])
def test_small_batches_keep_the_contract(variant):
    distances = {"distances": lambda self, a, b: np.abs(np.array(a)[:, None] - b).sum((2, 3))}
    check_plugin(variant_of(Steady, encoding_type=variant_of(Matrix, **distances)), variant)


@pytest.mark.parametrize("variant", ["ns", "ons", "gns"])
def test_scoring_again_learns_nothing(variant, searched):
    search, twin = (searched(3, env=SHORT, variant=variant, population=12) for _ in range(2))
    before = str(search.scorer.state())
    assert_array_equal(search.scorer.rescore(search.latest), twin.scorer.score(search.latest))
    assert str(search.scorer.state()) == before


def test_playing_a_champion_builds_no_optimiser(run, monkeypatch):
    stored = run(algorithm=Steady)
    monkeypatch.setattr(Steady, "__init__", None)
    assert type(stored.champion.encoding()) is Matrix
    assert stored.policy()(np.zeros(10)).shape == (2,)


def test_a_subclass_that_acts_otherwise_plays_its_champion_so(run):
    still = variant_of(Steady, policy=lambda self, genomes: Linear(0 * np.array(genomes)))
    assert run(algorithm=still).policy()(np.ones(10)).tolist() == [0, 0]


@pytest.mark.parametrize("variant", ["os", "me_ns"])
def test_a_batch_knows_each_genomes_parents(variant, searched):
    frozen = dict.fromkeys(("mutate_rate", "add_link", "add_node", "toggle_rate"), 0)
    search, known = searched(0, env=SHORT, algorithm=frozen, variant=variant, population=40), {}
    assert (search.step().parents == -1).all()
    for _ in range(4):
        known |= dict(
            zip(
                search.latest.ids,
                zip(search.latest.genomes, search.latest.objectives, strict=True),
                strict=True,
            )
        )
        batch = search.step()
        assert (batch.parents[:, 1] >= 0).any()
        for genome, ids in zip(batch.genomes, batch.parents, strict=True):
            parents, objectives = zip(*(known[each] for each in ids[ids >= 0]), strict=True)
            assert (genome == np.array(parents)).any(axis=0).all()
            assert variant != "os" or objectives[0] == max(objectives)


def test_a_map_with_a_length_and_no_grid_is_filled_logged_and_reported(run, tmp_path):
    stored = run(variant={"map": Hoard, "map_share": 0.5})
    last, elites = stored.generations.iloc[-1], stored.elites
    assert last["map_cells"] == len(elites) > 1 and "map_coverage" not in last
    assert last["qd_score"] == pytest.approx(
        (elites["objective"] - stored.summary["task"]["floor"]).sum()
    )
    assert stored.elite(elites["cell"].iloc[-1]).player()(np.zeros(10)).shape == (2,)
    assert "heat_maps_raw" in stepstones.report(tmp_path).read_text("utf-8")


@pytest.mark.parametrize("variant", ["me_ns", "me_robust"])
def test_what_is_kept_is_filed_anew_as_a_descriptor_learns(variant, searched, run):
    chosen = {"name": variant, "descriptor": Stretch}
    search = searched(8, env=SHORT, variant=chosen, population=12)
    elites, furthest = search.map.elites(), search.parts.descriptor.furthest
    assert_allclose(elites.behaviours[:, 0], elites.measures[:, 0] / furthest)
    assert search.map.cells(elites).tolist() == sorted(set(search.map.cells(elites)))
    assert run(variant=chosen).elites["reach"].max() <= 1
    check_plugin(variant=chosen, env=SHORT)


class Plain(stepstones.Scorer):
    def score(self, batch):
        return batch.objectives


def scorer(**members):
    return {"variant": {"scorer": variant_of(Plain, **members)}}


def elite_map(**members):
    return {"variant": {"map": variant_of(Hoard, **members), "map_share": 0.5}}


def algorithm(**members):
    return {"algorithm": variant_of(Steady, **members)}


class Named(gym.Wrapper):
    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"objective": 1}


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"algorithm": Plain}, "algorithm Plain must be a subclass of stepstones.Algorithm"),
        ({"algorithm": 3}, "must be a subclass of stepstones.Algorithm, not 3"),
        ({"algorithm": stepstones.Algorithm}, "lacks ask, restore, state, tell"),
        ({"variant": Plain}, r'variant=\{"scorer": MyScorer\}'),
        ({"variant": {"scorer": len}}, "subclass of stepstones.Scorer, not the function len"),
        ({"variant": {"map": Plain}}, "map Plain must be a subclass of stepstones.EliteMap"),
        ({"env": Plain}, "env Plain must be a Gymnasium or PettingZoo class"),
        ({"env": gym.make("CartPole-v1")}, "pass the class itself or a function"),
        ({"env": dict}, "env dict must be a gymnasium.Env"),
        (
            {"env": {"id": "CartPole-v1", "kwargs": {"sutton_barto_reward": object()}}},
            "only numbers, text, lists",
        ),
        ({"callbacks": [3]}, "a callback must be a function of one argument"),
        ({"callbacks": [lambda: None]}, "a callback must be a function of one argument"),
        ({"callbacks": ["tensorbord"]}, "Did you mean tensorboard"),
        (scorer(__init__=lambda self: None), r"scorer Plain must have __init__\(self, settings, c"),
        (scorer(__init__=lambda self, *_: None), "hand those to super"),
        (scorer(score=lambda self, batch: None), "scorer Plain returned None"),
        (scorer(score=lambda self, batch: batch.measures), r"shape \(12, 2\), not \(12,\)"),
        (scorer(statistics=lambda self: {"best_objective": 1}), "best_objective, which the run"),
        (scorer(statistics=lambda self: {"qd_score": 1}), "qd_score, which the map"),
        (scorer(statistics=lambda self: {"species": 1}), "species, which algorithm neat"),
        (scorer(statistics=lambda self: {"a": "b"}), "scorer Plain logs 'a' as 'b'"),
        (scorer(statistics=lambda self: {str(self.rng.random()): 1}), "the same columns every"),
        (scorer(state=lambda self: {"a": {1}}), "scorer Plain cannot be saved"),
        (elite_map(add=lambda self, batch: None), r"map Hoard returned None for values in add"),
        (elite_map(elites=lambda self: []), r"map Hoard returned \[\] from elites"),
        (elite_map(cells=lambda self, batch: 0 * batch.ids), "two genomes of one cell"),
        (elite_map(retests=lambda self: [0] * 11), "map Hoard was asked for at most 10"),
        (algorithm(ask=lambda self, *_: None), r"algorithm Steady returned None from ask"),
        (algorithm(ask_size=0), "algorithm Steady has ask_size=0"),
        (algorithm(policy=lambda self, genomes: len), "not an instance of stepstones.Policy"),
        (algorithm(encode=lambda self, genome: genome), "Steady cannot store its genomes"),
        (
            {"variant": {"descriptor": variant_of(Stretch, describe=lambda self, m: m)}},
            r"descriptor Stretch returned behaviours of shape \(12, 2\)",
        ),
        (
            {
                "env": {
                    "id": lambda: Named(gym.make("CartPole-v1")),
                    "measures": ["objective"],
                    "axes": {"objective": {"low": 0, "high": 1}},
                }
            },
            "a measure cannot be named objective",
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_wrong_kind_or_a_broken_contract_is_named(chosen, message, run):
    with pytest.raises(stepstones.UserError, match=message):
        run(**chosen)


def test_a_typo_in_a_part_shows_its_own_traceback(run, cli, tmp_path):
    class Typo(Plain):
        def restore(self, state):
            self.archive = state["arhcive"]

    folder = run(variant={"scorer": Typo}).folder
    with pytest.raises(KeyError, match="arhcive"):
        run(variant={"scorer": Typo}, generations=4)
    assert 'state["arhcive"]' in (folder / "run.log").read_text()
    arguments = ["run", "variant.scorer.name=Typo", "population=4"]
    assert cli(*arguments, "generations=1")[0] == 0
    error = cli(*arguments, "generations=2")[2]
    assert 'state["arhcive"]' in error and "damaged" not in error


class Drift(gym.Env):
    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return self.observe(), self.reward(action), True, False, {}

    def observe(self):
        return np.zeros(1, np.float32)

    def reward(self, action):
        return float(action[0] + self.np_random.random())


@pytest.mark.parametrize(
    ("members", "settings", "message"),
    [
        ({"reward": lambda self, a: np.random.default_rng().random()}, {}, "one seed gave two epi"),
        ({"observe": lambda self: np.float32([2])}, {}, "outside its observation_space"),
        ({}, {"floor": 5}, "below its floor"),
    ],
)
def test_the_contract_test_covers_an_environment(members, settings, message):
    check_plugin(env=Drift)
    with pytest.raises(AssertionError, match=message):
        check_plugin(env={"id": variant_of(Drift, **members)} | settings)


def test_the_contract_test_covers_a_map():
    with pytest.raises(AssertionError, match="map Hoard has no elite"):
        check_plugin(**elite_map(add=lambda self, batch: batch.objectives), env=SHORT)


def test_a_kind_of_environment_is_selected_by_its_name(cli, run):
    class Walk(stepstones.Environment):
        """The Hard Maze, cut short."""

        def task(self):
            env = self.make()
            interface = stepstones.Interface.of(
                env.observation_space, env.action_space, scale=False
            )
            return stepstones.Task(interface=interface, measures=("x", "y"), noisy=False)

        def make(self, render_mode=None):
            return gym.make("stepstones/MazeHard-v0", max_steps=9, render_mode=render_mode)

        def make_vector(self, num_envs):
            return gym.make_vec(
                "stepstones/MazeHard-v0", num_envs, max_steps=9, autoreset_mode="Disabled"
            )

        def default_axes(self):
            return {}

    stepstones.register(lambda registrar: registrar.environment("walk", Walk))
    assert "walk" in cli("list")[1]
    assert "Results: runs/walk/neat" in cli("run", "env=walk", "population=4", "generations=1")[1]
    assert run(env=Walk).summary["ticks"] == 3 * 12 * 9


def test_an_attribute_that_hides_a_method_is_named(run):
    def meet(self, scorer, elite_map):
        Steady.meet(self, scorer, elite_map)
        self.size = 3

    class Whole(Steady):
        encoding_type, policy, size = None, Matrix.policy, stepstones.Encoding.size

    with pytest.raises(stepstones.UserError, match=r"sets self\.size, which hides its method"):
        run(algorithm=variant_of(Whole, meet=meet))


def test_an_encoding_wins_over_the_methods_of_its_algorithms_ancestors(run):
    still = variant_of(Steady, policy=lambda self, genomes: Linear(0 * np.array(genomes)))
    assert run(algorithm=variant_of(still, encoding_type=Matrix)).policy()(np.ones(10)).any()


@pytest.mark.parametrize("reorders", [False, True])
def test_a_maps_own_sample_gives_the_same_parents_after_resuming(reorders, run, tmp_path):
    def sample(self, count):
        drawn = stepstones.EliteMap.sample(self, count)
        if reorders:
            drawn.reverse()
        return drawn

    frozen = dict.fromkeys(("mutate_rate", "add_link", "add_node", "toggle_rate"), 0)
    chosen = elite_map(sample=sample) | {"algorithm": frozen, "keep_evaluations": True}
    chosen["variant"]["map_share"] = 1
    run(generations=2, **chosen)
    rows = run(generations=4, **chosen).evaluations
    assert rows.equals(run(generations=4, output=tmp_path / "whole", **chosen).evaluations)
    children = rows[12:]
    assert_allclose(children["objective"], rows["objective"][children["parent_id"]], atol=1e-3)


def test_a_runner_may_ask_a_policy_for_its_controller(searched):
    seen = []

    class Asking(stepstones.Runner):
        def play(self, policy, owners, seeds):
            seen.append(policy.controller(1))
            return VectorRunner(env, task).play(policy, owners, seeds)

    search = searched(1, env=SHORT, population=4)
    env, task = search.settings.env, search.task
    SteppedEvaluator(env, task, Asking()).play(
        search.algorithm, search.latest.genomes, np.arange(1)
    )
    assert len(seen[0].starts) == 4
