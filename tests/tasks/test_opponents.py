"""One side of a PettingZoo game, against random play, champions and mixtures."""

import collections
import shutil

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import stepstones
from stepstones.contracts.player import Player
from stepstones.runs.episode import Episode
from stepstones.runs.retest import stored_env
from stepstones.tasks.opponents import Mixture

HOLDOUT = {"candidates": 1, "selection_episodes": 1, "test_episodes": 4}
SMALL = {"population": 8, "generations": 2, "episodes": 2, "holdout": HOLDOUT, "jobs": 1}
SMALL |= {"progress": False, "algorithm": {"recurrent": True, "self_loops": True}}


class Hunt(pettingzoo.ParallelEnv):
    """Two hunters aim at the hole that the mouse picks. One hole of three is shut at each step."""

    metadata, possible_agents = {}, ("mouse", "hunter_0", "hunter_1")

    def __init__(self, holes=3):
        self.holes = holes

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (2,) if agent == "mouse" else (3,))

    def action_space(self, agent):
        return spaces.Discrete(self.holes) if agent == "mouse" else spaces.Box(0, 2, (1,))

    def reset(self, seed=None, options=None):
        self.steps, self.agents, self.rng = 0, [*self.possible_agents], np.random.default_rng(seed)
        return self.views(0)

    def views(self, hole):
        self.mask = self.rng.permutation([0, *[1] * (self.holes - 1)])
        shapes = {agent: self.observation_space(agent).shape for agent in self.possible_agents}
        infos = {agent: {"hole": hole} for agent in shapes} | {"mouse": {"action_mask": self.mask}}
        return {a: self.rng.uniform(-1, 1, shape).astype("f") for a, shape in shapes.items()}, infos

    def step(self, actions):
        assert self.mask[actions["mouse"]] and all(
            actions[a] in self.action_space(a) for a in actions
        )
        self.steps += 1
        misses = {a: -abs(float(actions[a][0]) - int(actions["mouse"])) for a in self.agents[1:]}
        ends, (observations, infos) = (
            dict.fromkeys(self.agents, self.steps == 4),
            self.views(actions["mouse"]),
        )
        self.agents = self.agents * (self.steps < 4)
        return (
            observations,
            misses | {"mouse": -max(misses.values())},
            ends,
            dict.fromkeys(ends, False),
            infos,
        )


def side(control, **more):
    return {"id": Hunt, "control": control, **more}


@pytest.fixture(scope="module")
def mice(tmp_path_factory):
    output = tmp_path_factory.mktemp("mice")
    return [stepstones.run(env=side("mouse"), seed=seed, output=output, **SMALL) for seed in (0, 1)]


def hunters_return(hunters, mouse, seed):
    """The game as a user would play it with two champions."""
    env, total = Hunt(), 0.0
    observations, infos = env.reset(seed=seed)
    hunters.reset(), mouse.reset()
    while env.agents:
        actions = mouse({"mouse": observations.pop("mouse")}, infos) | hunters(observations, infos)
        observations, rewards, *_, infos = env.step(actions)
        total += (rewards["hunter_0"] + rewards["hunter_1"]) / 2
    return total


def test_each_episode_is_played_against_the_champion_that_its_seed_picks(mice, searched):
    env = side("hunter", opponent=[run.folder for run in mice], opponent_weights=[1, 2])
    search = searched(1, env=env, **{k: SMALL[k] for k in ("population", "algorithm")})
    genomes, seeds = search.latest.genomes[:2], np.arange(12)
    returns = search.evaluator.play(search.algorithm, genomes, seeds).returns
    picks = [Mixture.of(search.settings.env, "random").pick(seed) for seed in seeds]
    for genome, found in zip(genomes, returns, strict=True):
        hunters = Player(search.algorithm.policy([genome]), search.task.interface, 2)
        each = np.array([[hunters_return(hunters, run.policy(), s) for s in seeds] for run in mice])
        assert found.tolist() == each[picks, seeds].tolist()
    assert set(picks) == {0, 1} and (each[0] != each[1]).any()


def test_random_play_is_even_obeys_masks_and_follows_from_the_seed(settings_for):
    env = settings_for(env=side("hunter")).env.make()

    def holes(seed):
        env.reset(seed=seed)
        return [env.step([np.float32([1])] * 2)[-1]["agents"][0]["hole"] for _ in range(4)]

    assert holes(3) == holes(3)
    counts = collections.Counter(hole for seed in range(100) for hole in holes(seed))
    assert list(counts.values()) == pytest.approx([400 / 3] * 3, abs=30)


@pytest.mark.parametrize("first", [0, 2**30, 2**62])
def test_seeds_pick_opponents_by_their_weights(first):
    mixture = Mixture("random", ("",) * 4, ("",) * 4, (1, 0, 3, 0))
    picks = np.array([mixture.pick(first + seed) for seed in range(4000)])
    assert np.bincount(picks, minlength=4) / 4000 == pytest.approx([0.25, 0, 0.75, 0], abs=0.025)
    assert set(picks) == {0, 2} and abs(np.corrcoef(picks[1:], picks[:-1])[0, 1]) < 0.05


def test_a_run_is_identified_by_its_opponents_content(mice, settings_for, tmp_path):
    def folder(opponent=None, weights=()):
        return settings_for(env=side("hunter", opponent=opponent, opponent_weights=weights)).folder

    first, second = (str(run.folder) for run in mice)
    moved = shutil.copy(mice[0].folder / "champion.json", tmp_path / "moved.json")
    assert folder() == folder("random") == folder(["random"])
    assert folder(first) == folder([moved], [2])
    assert folder(["random", first]) == folder(["random", moved], [3, 3])
    others = [None], [first], [second], [[first, second]], [[first, second], [1, 2]]
    assert len({folder(*each) for each in others}) == len(others)


def test_a_stored_run_needs_no_other_folder(mice, cli, tmp_path):
    moved = shutil.copy(mice[0].folder / "champion.json", tmp_path / "sou ris é.json")
    run = stepstones.run(env=side("hunter", opponent=["random", moved]), output="runs", **SMALL)
    moved.unlink()
    assert cli("evaluate", run.folder, "--episodes", 4)[0] == 0
    assert (
        cli("evaluate", run.folder, "--episodes", 4, f"env.opponent=[{mice[1].folder},random]")[0]
        == 0
    )
    env = stored_env(run)
    episode = Episode(run.champion, env)
    assert len(list(episode.steps(env.make()))) == 5


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"id": Hunt}, "need equal spaces.*env.control=PREFIX"),
        ({"id": Hunt, "opponent": "random"}, "env.opponent needs env.control"),
        ({"id": "CartPole-v1", "control": "a"}, "needs a PettingZoo environment"),
        (side("cat"), r"some, but not all, of the agents \['mouse'"),
        (side("mouse", opponent="MOUSE"), "other observations, of 2 inputs, than hunter_0's Box"),
        (side("hunter", opponent=["random", "MOUSE"], kwargs={"holes": 4}), "other actions"),
        (side("hunter", opponent="scripted"), "or random; and scripted is none"),
        (side("hunter", opponent=__file__), "a champion that fits .*test_opponents.py: JSON"),
        (side("hunter", opponent=[]), "1 to 1,000 opponents, not 0"),
        (side("hunter", opponent=[["random"]]), "a name or a path, or a list of those"),
        (side("hunter", opponent_weights=[1, 2]), "a weight for each of the 1 "),
        (side("hunter", opponent=["random"] * 2, opponent_weights=[0, 0]), "not all 0"),
        (
            side("hunter", opponent=["random"] * 2, opponent_weights=[1, -1]),
            "opponent_weights.1=-1",
        ),
        (side("hunter", noisy=False), "noisy=false needs one champion"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_work(env, message, mice, settings_for):
    def filled(value):
        return (
            list(map(filled, value))
            if isinstance(value, list)
            else {"MOUSE": mice[0].folder}.get(str(value), value)
        )

    with pytest.raises(stepstones.UserError, match=message):
        settings_for(env={key: filled(value) for key, value in env.items()})
