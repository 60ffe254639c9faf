"""Runs of format 1 open for ever, and a stranger's files are safe to open."""

import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stepstones
from stepstones.runs import files
from stepstones.runs.retest import other_env

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1"


@pytest.fixture
def stored(tmp_path):
    """A copy of the stored maze run."""
    shutil.copytree(FORMAT_1, tmp_path / "runs")
    return next((tmp_path / "runs" / "maze_medium").rglob("seed*"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("folder", sorted(FORMAT_1.rglob("seed*")), ids=lambda f: f.parts[-3])
def test_a_run_of_format_1_opens_whole_and_goes_on(folder, tmp_path, cli):
    shutil.copytree(FORMAT_1, tmp_path / "runs")
    run = stepstones.load(folder)
    assert run.summary["format"] == 1 and len(run.generations) == run.summary["generations"] == 4
    assert len(run.elites) == run.generations["map_cells"].iloc[-1] >= len(run.corrected_elites)
    assert all(run.elite(cell).player() for cell in run.elites["cell"][:3])
    score = json.loads(cli("evaluate", folder, "--json")[1])
    error = 4 * (run.summary["holdout_se"] + score["se"]) + 0.1
    assert score["objective"] == pytest.approx(run.summary["holdout_objective"], abs=error)

    assert cli(*run.summary["command"].split()[1:], "generations=5")[0] == 0
    extended = stepstones.load(tmp_path / "runs" / folder.relative_to(FORMAT_1))
    assert extended.summary["resumed_at"] == [4]
    assert extended.generations[:4].equals(run.generations)


def test_a_champion_file_alone_is_a_policy(stored, tmp_path):
    policy = stepstones.load_policy(shutil.copy(stored / "champion.json", tmp_path / "mine.json"))
    env = gym.make("stepstones/MazeMedium-v0")
    for _ in range(2):
        policy.reset()
        (observation, _), total, ended = env.reset(), 0, []
        while not any(ended):
            observation, reward, *ended, _ = env.step(policy(observation))
            total += reward
        assert total == pytest.approx(stepstones.load(stored).summary["best_objective"], abs=0.1)
    with pytest.raises(ValueError, match=r"shape \(10,\), not \(3,\)"):
        policy([0, 0, 0])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("summary.json", '"format": 1', '"format": 2', "has format 2.*Upgrade stepstones"),
        ("champion.json", '"format": 1', '"format": 2', "has format 2.*Upgrade stepstones"),
        ("summary.json", "{", "[", "summary.json is damaged"),
        ("champion.json", '"name": "neat"', '"name": "this"', "unknown algorithm 'this'"),
        ("champion.json", '"hidden": 1', '"hidden": 1000000000', "hidden=1000000000 should be"),
        ("champion.json", '"shape": [10]', '"shape": [1000000000]', "1 to 100,000 inputs"),
        ("champion.json", '"population": 12', '"population": 1e99', "population must be"),
        ("champion.json", '"links": [[-', '"links": [[-99', "does not exist"),
        ("champion.json", '"float64"', '"object"', "not numeric"),
        ("config.yaml", "kind: maze", "kind: !!python/module:this", "config.yaml is damaged"),
        ("config.yaml", "kind: maze", "kind: &a maze\n  other: *a", "aliases"),
        ("config.yaml", "kind: maze", "kind: this", "unknown environment 'this'"),
    ],
)
def test_a_strange_file_is_refused_by_name(name, old, new, message, stored, cli):
    edit(stored / name, old, new)
    code, _, error = cli("evaluate", stored)
    assert code == 1 and "this" not in sys.modules
    with pytest.raises(ValueError, match=message):
        raise ValueError(error)


def test_a_stored_env_id_imports_nothing_unless_trusted(cli, tmp_path, monkeypatch):
    chosen = {"env": {"name": "gym", "id": "CartPole-v1"}, "population": 4, "generations": 1}
    folder = stepstones.run(progress=False, **chosen).folder
    (tmp_path / "my_envs.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    edit(folder / "config.yaml", "id: ", "id: my_envs:")
    code, _, error = cli("evaluate", folder)
    assert code == 1 and "would import my_envs" in error and "my_envs" not in sys.modules
    assert cli("evaluate", folder, "--trust", "--episodes", 2)[0] == 0
    del sys.modules["my_envs"]


@pytest.mark.parametrize(
    ("header", "message"),
    [({"descr": "|O", "shape": (1,)}, "allow_pickle"), ({"shape": (10**12,)}, "claims the shape")],
)
def test_an_archive_holds_no_pickle_and_no_absurd_array(header, message, tmp_path):
    array = io.BytesIO()
    np.lib.format.write_array_header_1_0(array, {"descr": "<f8", "fortran_order": False} | header)
    with zipfile.ZipFile(tmp_path / "state.npz", "w") as archive:
        archive.writestr("state.json", '{"format": 1, "a": {"__array__": "0"}}')
        archive.writestr("0.npy", array.getvalue())
    with pytest.raises(ValueError, match=message):
        files.read_state(tmp_path / "state.npz")


def test_a_checkpoint_of_a_newer_format_is_left_as_it_is(stored, cli):
    with zipfile.ZipFile(stored / "checkpoint.npz", "w") as archive:
        archive.writestr("state.json", '{"format": 2}')
    before = {path: path.read_bytes() for path in stored.iterdir()}
    command = stepstones.load(stored).summary["command"].split()[1:]
    code, _, error = cli(*command, "generations=9")
    assert code == 1 and "has format 2" in error
    assert before == {path: path.read_bytes() for path in before}


def test_results_has_a_row_per_run_and_warns_of_damage(stored, tmp_path):
    table = stepstones.results(tmp_path / "runs")
    assert sorted(table["algorithm"]) == ["cma_es", "hyperneat", "neat"]
    assert table["population"].tolist() == [12] * 3
    (stored / "summary.json").write_text("")
    with pytest.warns(UserWarning, match="summary.json is damaged"):
        assert len(stepstones.results(tmp_path / "runs")) == 2


def test_init_from_seeds_one_copy_and_its_mutants(stored, searched):
    champion = stepstones.load(stored).champion
    chosen = {"env": "maze_large", "variant": "ns", "population": 20, "init_from": stored}
    search = searched(1, **chosen, **{"algorithm.add_node": 1.0})
    genes, founders = champion.genome_for(search.algorithm), np.array(search.latest.genomes)
    assert [np.array_equal(own, genes) for own in founders] == [True] + [False] * 19
    assert (founders[..., [0, 1, 3]] == genes[:, [0, 1, 3]]).all()
    for _ in range(5):
        search.step()
        search.algorithm.unpack(search.algorithm.pack(search.latest.genomes))  # Checks each id.
    assert max(map(len, search.latest.genomes)) > len(genes) + 6
    assert_array_equal(searched(1, init_exact=True, **chosen).latest.genomes, [genes] * 20)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"algorithm": "cma_es"}, "evolved with algorithm.name=neat"),
        ({"algorithm.activation": "tanh"}, "evolved with algorithm.activation=sigmoid"),
        (
            {"env": "keepaway_3v2", "algorithm": {"activation": "sigmoid", "recurrent": True}},
            "it has 10 inputs and 2 outputs, and 13 and 3 are needed",
        ),
    ],
)
def test_a_champion_that_does_not_fit_is_refused(chosen, message, stored, searched):
    with pytest.raises(ValueError, match=message):
        searched(0, init_from=stored, **chosen)


def test_a_birds_eye_champion_plays_any_team_size(cli, searched):
    folder = next((FORMAT_1 / "keepaway_3v2" / "hyperneat").rglob("seed*"))
    score = json.loads(
        cli("evaluate", folder, "--env", "keepaway_6v5", "--episodes", 7, "--json")[1]
    )
    assert (score["env"], score["episodes"]) == ("keepaway_6v5", 7) and score["objective"] > 1
    search = searched(1, env="keepaway_5v4", algorithm="hyperneat", init_from=folder, population=4)
    champion = stepstones.load(folder).champion
    assert_array_equal(search.latest.genomes[0], champion.genome_for(search.algorithm))
    folder = next((FORMAT_1 / "keepaway_3v2" / "cma_es").rglob("seed*"))
    assert "13 inputs and 3 outputs, and 19" in cli("evaluate", folder, "--env", "keepaway_4v3")[2]


def test_a_maze_run_needs_its_maze_file_no_longer(cli, tmp_path):
    (tmp_path / "à (1), b.txt").write_text("1\n0 0\n0\n40 0\n-20 -20 200 -20\n")
    # Robots can leave this open maze and score below its floor, which is not a setting.
    with pytest.warns(UserWarning, match="add nothing to it$"):
        out = cli("run", "env=maze_file", "env.path=à (1), b.txt", "population=30", "output=ré s")[
            1
        ]
    (tmp_path / "à (1), b.txt").unlink()
    folder = out.partition("Results: ")[2].strip()
    assert stepstones.load(folder).summary["solved_at"]
    assert "solved: 100%" in cli("evaluate", folder)[1]


def test_settings_carry_over_to_another_env_of_the_kind(stored):
    run = stepstones.load(next((FORMAT_1 / "keepaway_3v2" / "hyperneat").rglob("seed*")))
    base = run.config["env"] | {"field_size": 30, "max_seconds": 7, "rules": "strict"}
    env = other_env(run.champion, base, "keepaway_4v3", ["env.max_seconds=8"])
    assert (env.keepers, env.field_size, env.max_seconds, env.rules) == (4, 30, 8, "strict")
    run = stepstones.load(stored)
    env = other_env(run.champion, run.config["env"] | {"max_steps": 9}, "maze_random", [])
    assert (env.maze, env.max_steps, env.random.maze_seed) == (None, 9, 0)


@pytest.mark.parametrize("command", ["report", "evaluate"])
def test_a_bug_shows_its_traceback_and_a_mistake_only_on_request(command, stored, cli, monkeypatch):
    assert "Traceback" not in cli(command, "nowhere")[2]
    assert "Traceback" in cli(command, "nowhere", "--traceback")[2]
    monkeypatch.setattr("stepstones.search.holdout.Score", lambda *_: int("ours"))
    monkeypatch.setattr("stepstones.analysis.statistics.medians", lambda *_: int("ours"))
    code, _, error = cli(command, stored)
    assert code == 1 and "Traceback" in error and 'int("ours")' in error


@pytest.fixture
def against_a_mixture(settings_for):
    """The stored settings of team play against two opponents, and a champion to play them."""
    mixture = {"opponent": ["scripted", "league"], "opponent_weights": [1, 9]}
    env = settings_for(env={"name": "keepaway_team", **mixture}).env
    run = stepstones.load(next((FORMAT_1 / "maze_medium").rglob("seed*")))
    return run.champion, env.model_dump()


@pytest.mark.parametrize("name", [None, "keepaway_team"])
@pytest.mark.parametrize(
    ("overrides", "opponents", "weights"),
    [
        (["env.max_seconds=9"], ("scripted", "league"), (1, 9)),
        (["env.opponent_weights=[3,1]"], ("scripted", "league"), (3, 1)),
        (["env.opponent=[league,scripted]"], ("league", "scripted"), ()),
        (["env.opponent_text=[league,scripted]"], ("league", "scripted"), ()),
        (
            ["env.opponent=[league,scripted]", "env.opponent_weights=[2,1]"],
            ("league", "scripted"),
            (2, 1),
        ),
        (["env.opponent=league"], "league", ()),
    ],
)
def test_stored_weights_apply_only_to_the_stored_opponents(
    against_a_mixture, name, overrides, opponents, weights
):
    env = other_env(*against_a_mixture, name, overrides)
    assert (env.opponent_text, env.opponent_weights) == (opponents, weights)


def test_an_option_that_names_opponents_replaces_the_stored_ones(against_a_mixture):
    stepstones.register(lambda add: add.env("tough", kind="keepaway_team", opponent="league"))
    champion, stored = against_a_mixture
    tough = other_env(champion, stored, "tough", [])
    assert (tough.opponent_text, tough.opponent_weights) == ("league", ())
    assert other_env(champion, tough.model_dump(), "keepaway_team", []).opponent_text is None


def test_evaluate_plays_new_opponents_evenly(cli, tmp_path):
    mixture = ["env.opponent=[scripted,league]", "env.opponent_weights=[1,0]"]
    tiny = ["population=4", "generations=1", "episodes=1", "env.max_seconds=8", "jobs=1"]
    assert cli("run", "env=keepaway_team", *mixture, *tiny)[0] == 0
    folder = next(tmp_path.rglob("seed*"))

    def score(*overrides):
        code, out, error = cli("evaluate", folder, "--episodes", 20, "--json", *overrides)
        assert code == 0, error
        return json.loads(out)["objective"]

    swapped = "env.opponent=[league,scripted]"
    evenly, by_old_weights = (score(swapped, f"env.opponent_weights={w}") for w in ([1, 1], [1, 0]))
    assert score(swapped) == evenly != by_old_weights
    assert score("env.opponent=scripted") == score()


def test_a_file_on_the_command_line_replaces_the_one_in_a_stored_config(cli, tmp_path):
    mazes = Path(stepstones.__file__).parent / "envs" / "maze" / "mazes"

    def texts(*arguments):
        code, _, error = cli("run", *arguments, "population=4", "generations=1")
        assert code == 0, error
        folders = tmp_path.rglob("seed*")
        return {folder: stepstones.load(folder).config["env"]["text"] for folder in folders}

    ((folder, hard),) = texts("env=maze_file", f"env.path={mazes / 'hard.txt'}").items()
    stored_config = ["--config-name", folder / "config.yaml"]
    assert texts(*stored_config) == {folder: hard}
    assert len(set(texts(*stored_config, f"env.path={mazes / 'medium.txt'}").values())) == 2


def test_a_run_can_be_given_wherever_its_folder_can(stored, settings_for, tmp_path):
    run = stepstones.load(stored)
    exports = [stepstones.export(each, tmp_path / "p.py").read_text() for each in (run, stored)]
    assert exports[0] == exports[1]
    assert stepstones.load(run).folder == stored
    assert settings_for(env="maze_medium", init_from=run).init_digest == run.champion.digest
