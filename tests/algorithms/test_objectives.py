"""Several objectives: Pareto fronts, their scorers and maps, and a run's stored front."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones import pareto
from stepstones.runs.retest import stored_env
from stepstones.search.evaluators.local import local_evaluator
from stepstones.search.seeds import episode_seeds

MAZE = {"name": "maze_medium", "max_steps": 60}
GAME = {"name": "keepaway_3v2", "max_seconds": 10}
BY_PLACE = {"env": MAZE, "objectives": ["x", "-y"], "reference": [0, 200], "population": 20}
HOLDOUT = {"candidates": 2, "selection_episodes": 2, "test_episodes": 2, "map_episodes": 3}


def plain_fronts(points):
    beats = (points[:, None] >= points).all(axis=2) & (points[:, None] > points).any(axis=2)
    fronts, left = np.zeros(len(points), int), np.ones(len(points), bool)
    while left.any():
        left &= beats[left].any(axis=0)
        fronts += left
    return fronts


def plain_front(points):
    return sorted(set(map(tuple, points[plain_fronts(points) == 0].tolist())), reverse=True)


def plain_area(front, reference):
    """Of a front of two objectives, from the highest first one down."""
    area, level = 0.0, reference[1]
    for first, second in front:
        if first > reference[0] and second > level:
            area, level = area + (first - reference[0]) * (second - level), second
    return area


def run(output, **chosen):
    return stepstones.run(output=output, progress=False, jobs=1, holdout=HOLDOUT, **chosen)


@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(2, 4))
def test_fronts_are_those_of_peeling_off_the_unbeaten(seed, count, objectives):
    points = np.random.default_rng(seed).integers(6, size=(count, objectives)).astype(float)
    expected, rows = plain_fronts(points), pareto.unbeaten(points, 1000)
    assert pareto.front_numbers(points).tolist() == expected.tolist()
    assert (pareto.crowded_scores(points) // 1).tolist() == (expected.max() - expected).tolist()
    assert list(map(tuple, points[rows])) == plain_front(points)
    assert rows.tolist() == [points.tolist().index(point) for point in points[rows].tolist()]


def test_crowding_by_hand():
    points = np.array([[0, 20], [1, 12], [2, 8], [10, 0], [1, 12], [0, 0]], float)
    gaps = [2, (2 / 10 + 12 / 20) / 2, (9 / 10 + 12 / 20) / 2, 2, 0, 2]
    assert_allclose(pareto.crowded_scores(points), np.array(gaps) / 4 + [1, 1, 1, 1, 1, 0])


def test_a_thinned_front_keeps_its_ends_and_its_spread():
    first = np.concatenate([np.linspace(0, 1, 11), np.random.default_rng(0).uniform(0.4, 0.5, 500)])
    kept = first[pareto.unbeaten(np.column_stack([first, -first]), 14)]
    assert len(kept) == 14 and kept[[0, -1]].tolist() == [1, 0] and np.diff(-kept).max() < 0.2


@pytest.mark.parametrize(("algorithm", "variant"), [("neat", "os"), ("rtneat", "nsga2")])
def test_a_run_keeps_the_front_of_all_its_evaluations(algorithm, variant, searched):
    search, seen = searched(0, algorithm=algorithm, variant=variant, **BY_PLACE), []
    for _ in range(5):
        seen += (search.step().measures * [1, -1]).tolist()
        front, row = plain_front(np.array(seen)), search.history[-1]
        assert list(map(tuple, search.front.points)) == front and row["front_size"] == len(front)
        assert row["hypervolume"] == pytest.approx(plain_area(front, (0, -200)))
    assert len(front) > 2


def test_under_nsga2_ga_keeps_the_best_of_parents_and_children(searched):
    search = searched(1, algorithm="ga", variant="nsga2", **BY_PLACE)
    parents = search.latest
    for _ in range(5):
        children = search.step()
        assert set(children.parents[:, 0]) <= set(parents.ids)
        assert not any(
            (child == old).all() for child in children.genomes for old in parents.genomes
        )
        everyone = children + parents
        fronts = plain_fronts(everyone.measures * [1, -1])
        is_kept = np.isin(everyone.ids, search.algorithm.kept_ids())
        assert is_kept.sum() == 20 and fronts[is_kept].max() <= fronts[~is_kept].min()
        parents = everyone.take(np.flatnonzero(is_kept))
    assert parents.ids.min() < 80


def test_pareto_ns_ranks_by_the_fronts_of_objective_and_novelty(searched):
    batch = searched(1, env=MAZE, population=40).latest
    novelties, scores = (
        searched(0, env=MAZE, variant=name).scorer.score(batch) for name in ("ns", "pareto_ns")
    )
    fronts = plain_fronts(np.column_stack([batch.objectives, novelties]))
    assert fronts.max() > 2 and (scores // 1).tolist() == (fronts.max() - fronts).tolist()


@pytest.mark.parametrize("cells", [{"cells": 3}, {"name": "cvt", "cells": 9}], ids=["grid", "cvt"])
def test_mome_keeps_a_front_in_each_cell_and_breeds_from_them(cells, searched):
    search = searched(0, algorithm="ga", variant={"name": "mome", "map": cells}, **BY_PLACE)
    seen = stepstones.Batch.joined([search.step() for _ in range(6)])
    held, places = search.map.fronts.members, search.map.cells(seen)
    fronts = {c: plain_front(seen.measures[places == c] * [1, -1]) for c in np.unique(places)}
    expected = [point for front in fronts.values() for point in front]
    assert list(map(tuple, held.measures * [1, -1])) == expected and len(expected) > len(fronts)
    total = sum(plain_area(front, (0, -200)) for front in fronts.values())
    assert search.history[-1]["moqd_score"] == pytest.approx(total)
    best = [seen.objectives[places == cell].max() for cell in fronts]
    assert search.map.elites().objectives.tolist() == best
    drawn = search.map.sample(6000).ids
    chances = [1 / len(fronts) / len(front) for front in fronts.values() for _ in front]
    assert_allclose([(drawn == each).mean() for each in held.ids], chances, atol=0.025)


class Shifting(stepstones.Descriptor):
    shift = 0.0

    def learn(self, batch):
        self.shift = 0.01 * batch.ids[0]
        return True

    def describe(self, measures):
        return (self.task.behaviours(measures) + self.shift) % 1

    def state(self):
        return {"shift": self.shift}

    def restore(self, state):
        self.shift = state["shift"]


@pytest.mark.parametrize(
    ("algorithm", "variant"),
    [
        ({"name": "ga", "variation": "sbx"}, "nsga2"),
        ("ga", {"name": "pareto_ns", "descriptor": Shifting}),
        ("neat", {"name": "mome", "map": {"cells": 3, "front_size": 2}, "descriptor": Shifting}),
        ({"name": "cma_es", "strategy": "openai"}, "mome"),
        ("rtneat", "pareto_ns"),
    ],
    ids=["nsga2", "learning", "mome", "cma_es", "rtneat"],
)
def test_each_keeps_the_contracts_and_resumes_exactly(algorithm, variant):
    stepstones.testing.check_plugin(algorithm, variant, **BY_PLACE)


def test_under_noise_the_stored_front_is_of_fresh_episodes_and_survives_resuming(tmp_path, cli):
    chosen = {"env": GAME, "variant": "nsga2", "population": 20, "episodes": 2}
    chosen |= {"objectives": ["objective", "-size", "dispersion"], "reference": [0, 60, 0]}
    chosen |= {"algorithm.delete_link": 0.8}
    whole = run(tmp_path / "whole", generations=4, **chosen)
    run(tmp_path / "resumed", generations=2, **chosen)
    resumed = run(tmp_path / "resumed", generations=4, **chosen)
    for name in ("front.csv", "front_genomes.npz", "generations.csv"):
        assert (whole.folder / name).read_bytes() == (resumed.folder / name).read_bytes()

    front, points = whole.front, whole.front.to_numpy() * [1, -1, 1]
    assert list(front) == ["objective", "size", "dispersion"] and len(front) > 1
    assert list(map(tuple, points)) == plain_front(points)
    assert whole.summary["holdout_hypervolume"] == pareto.hypervolume(points, np.array([0, -60, 0]))
    env, encoding = stored_env(whole), whole.champion.encoding()
    genomes = [whole.front_member(row).genome_for(encoding) for row in front.index]
    played = local_evaluator(env, env.task()).play(
        encoding, genomes, episode_seeds(0, "correction", 3)
    )
    assert_array_equal(played.returns.mean(axis=1), front["objective"])
    assert list(map(len, genomes)) == front["size"].tolist()
    with pytest.raises(ValueError, match=f"the front has the rows 0 to {len(front) - 1}, not -1"):
        whole.front_member(-1)

    last, names = len(front) - 1, {"__name__": "exported"}
    assert cli("export", whole.folder, "--front", last, "--out", "last.py")[0] == 0
    exec((tmp_path / "last.py").read_text(), names)
    observations = np.random.default_rng(0).random((50, 13), np.float32)
    actions = [names["Policy"]()(observation) for observation in observations]
    assert actions == whole.front_member(last).player()(observations).tolist()
    assert actions != whole.policy()(observations).tolist()


class NeedsObjectives(stepstones.Algorithm):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        assert (context.objectives, context.reference) == (("x", "-y"), (0, 200))

    def ask(self, count, parents):
        return self.rng.normal(size=(count, 22))

    def policy(self, genomes):
        return stepstones.MlpPolicy(genomes, [10, 2])

    def tell(self, batch, scores, improvements):
        pass

    def state(self):
        return {}

    def restore(self, state):
        pass


def test_a_sweep_hands_the_objectives_whole_to_every_instance_of_an_algorithm(tmp_path):
    chosen = BY_PLACE | {"algorithm": NeedsObjectives, "output": tmp_path, "jobs": 1}
    for _ in range(2):  # The second call plays the stored run's probes.
        table = stepstones.sweep(**chosen, generations=1, callbacks=[lambda search: None])
    (folder,) = table["folder"]
    assert stepstones.load(folder).front_member(0).player()(np.zeros(10)).shape == (2,)


def test_a_reference_that_no_genome_beats_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match=r"no genome beats reference=\[0.0, -200.0\].* are x "):
        done = run(tmp_path, **BY_PLACE | {"reference": [0, -200]}, generations=1)
    assert done.generations["hypervolume"].tolist() == [0]


def with_size(policy, seed):
    return 0.0, {"size": 1.0, "pair": [1.0, 2.0]}


WITH_SIZE = stepstones.Problem(with_size, 1, 1)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"objectives": ["objective", "-sise"]}, "unknown objective 'sise'. Did you mean size"),
        ({"objectives": ["objective"]}, "two or more"),
        ({"objectives": ["x", "-x", "y"]}, "each of them once"),
        ({"objectives": ["x", "y"], "reference": [0]}, "one number for each"),
        ({"reference": [0, 0]}, "one number for each"),
        ({"objectives": list("abcdef"), "reference": [0] * 6}, "at most 5 objectives"),
        ({"variant": "nsga2"}, "needs several objectives"),
        ({"variant": "mome"}, "needs several objectives"),
        ({"env": WITH_SIZE, "objectives": ["objective", "size"]}, "ambiguous"),
        ({"env": WITH_SIZE, "objectives": ["objective", "pair"]}, r"such as pair\[0\]"),
        ({"algorithm": "ga", "variant": "pareto_ns", "variant.survivors": 0.2}, "no effect"),
        ({"algorithm": {"name": "ga", "variation": "sbx", "iso_sigma": 1}}, "no effect"),
        ({"evaluations": 10**9, "population": 2}, "at most 1,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_obeyed_is_refused_before_any_work(chosen, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        run(tmp_path, **chosen)
    assert not any(tmp_path.iterdir())


def test_a_budget_in_evaluations_lifts_the_default_generations(tmp_path, settings_for):
    assert settings_for(evaluations=1_000_001, population=250).generations == 4001
    assert settings_for(evaluations=1_000_001, generations=7).generations == 7
    first = run(tmp_path, env=MAZE, population=10, evaluations=21)
    assert first.generations["evaluations"].tolist() == [10, 20, 30]
    longer = run(tmp_path, env=MAZE, population=10, evaluations=40)
    assert longer.folder == first.folder and longer.summary["resumed_at"] == [3]
    assert longer.summary["evaluations"] == 40


def test_simulated_binary_crossover_and_polynomial_mutation_have_their_distributions(searched):
    algorithm = searched(0, algorithm={"name": "ga", "variation": "sbx"}).algorithm
    low, high = (np.full((4000, algorithm.encoding.length), value) for value in (-1e4, 1e4))
    steps = algorithm._sbx(low, low) - low
    assert (steps != 0).sum(axis=1).mean() == pytest.approx(1, abs=0.05)
    assert abs(steps[steps != 0]).mean() == pytest.approx(10 / (20 + 2), rel=0.05)
    children = algorithm._sbx(low, high) / 1e4
    assert (children > 0).mean() == pytest.approx(0.9 / 4, abs=0.01)
    spreads = children[children > 0]  # Their distribution is β^16 / 2 below 1, mirrored above.
    shares = [(spreads < limit).mean() for limit in (0.95, 1, 1.1)]
    assert_allclose(shares, [0.95**16 / 2, 0.5, 1 - 1.1**-16 / 2], atol=0.01)
