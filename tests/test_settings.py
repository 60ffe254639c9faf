"""Wrong settings are refused before any work, in one message."""

import re
from pathlib import Path

import pytest
import yaml


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("populaton=5", "unknown setting 'populaton'. Did you mean population"),
        ("+populaton=5", "unknown setting 'populaton'"),
        ("algorithm.add_nod=0.1", "'algorithm.add_nod'. Did you mean add_node"),
        ("variant=ns variant.scorer.k=3", "'variant.scorer.k'.*neighbours"),
        ("holdout.episodes=3", "'holdout.episodes'.*test_episodes"),
        ("env=maze_hrad", "Did you mean maze_hard"),
        ("variant=NS", "Did you mean ns"),
        ("algorithm=neet", "Allowed: cma_es, .*hyperneat, neat"),
        ("population=1", "population=1 should be greater than or equal to 2"),
        ("population=1000000000", "less than or equal to 100000"),
        ("population=many", "population='many' should be a valid integer"),
        ("population=100000 episodes=100", "may be at most 1,000,000"),
        ("algorithm.add_node=2", "algorithm.add_node=2 should be less than or equal to 1"),
        ("algorithm.mutate_power=nan", "algorithm.mutate_power=nan should be a finite number"),
        ("variant.map.cells=10000", "more than 10,000,000 cells"),
        ("variant=me_os variant.map=null", "map_share must be 0"),
        (
            "env=keepaway_3v2 env.rules=loose",
            "env.rules='loose' should be 'thesis', 'strict' or 'robocup'",
        ),
        ("env=keepaway_3v2 env.keepers=1", "keepers must be a whole number from 2"),
        ("env=keepaway_3v2 env.measures=[goals]", "unknown measure 'goals'.*pass_length"),
        ("env.axes.x.low=900", "env.axes.x: low=900.0 must be less than high"),
        ("env=maze_file", "needs env.path="),
        ("env=maze_file env.path=none.txt", "cannot read the maze file none.txt"),
        ("env=maze_large env.goal=Z", "goal must be one of"),
        ("env=gym", "env.id must be given"),
        ("env=gym env.id=Nothing-v0", "cannot make env.id=Nothing-v0"),
        ("env=gym env.id=CartPole-v1 variant=ns", "needs measures.*env.measures="),
        (
            "env=gym env.id=CartPole-v1 env.measures=[observation_1] variant=me_os",
            "observation_1.low must be",
        ),
        ("env=gym env.id=CartPole-v1 env.reduce.x=sum", "env.reduce.x has no effect"),
        ("env=gym env.id=CartPole-v1 env.reduce.x=avg", "should be 'last', 'mean'"),
        ("env.samples=3", "env.samples has no effect"),
        ("env.measures=[path] env.samples=401", "at most env.max_steps"),
        ("env.measures=[path] env.samples=2049", "less than or equal to 2048"),
        ("env.measures=[path] variant=me_ns", "on 20 axes makes more than"),
        ("env=problem env.id=no:thing env.inputs=1 env.outputs=1", "must be module:function"),
        ("algorithm=cma_es population=3", "too small for cma_es"),
        ("init_from=nowhere", "cannot read nowhere"),
        ("seed=1,2", "add -m"),
        ("seed", "write key=value"),
        ("seed=[1", "cannot read 'seed=\\[1'"),
        ("-m seed=range(1000000000)", "1 to 10,000 runs"),
        ("-m variant=os,ns population=10,0", "population=0"),
        ("--config-dir absent", "is not a folder"),
    ],
)
def test_a_wrong_setting_is_named(arguments, message, cli, tmp_path):
    code, out, error = cli("run", *arguments.split())
    assert (code, out, error.count("error:")) == (1, "", 1)
    assert re.search(message, error) and "Traceback" not in error
    assert not list(tmp_path.iterdir())


def test_the_env_brings_defaults_and_the_user_has_the_last_word(settings_for):
    keepaway = settings_for(env="keepaway_3v2", algorithm="hyperneat", variant="ons")
    assert (keepaway.population, keepaway.episodes, keepaway.generations) == (150, 10, 270)
    assert (keepaway.variant.survivors, keepaway.variant.scorer.archive_size) == (0.5, 1000)
    chosen = settings_for(env="keepaway_3v2", variant="ons", **{"variant.survivors": 0.2})
    assert chosen.variant.survivors == 0.2
    assert settings_for(env="maze_hard").population == 250


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine", (Path(__file__).parents[1] / "conf" / "variant" / "os.yaml").read_text()),
        ("mine", "inherits: os\n"),
        ("mine", "defaults: [os, _self_]\n"),
        ("os", "scorer: {name: objective}\n"),
    ],
)
def test_a_variants_presets_travel_with_it(name, text, cli, tmp_path):
    (tmp_path / "variant").mkdir()
    (tmp_path / "variant" / f"{name}.yaml").write_text(text)

    def survivors(*overrides):
        out = cli("run", "--config-dir", ".", f"variant={name}", *overrides, "--cfg", "job")[1]
        return yaml.safe_load(out)["variant"]["survivors"]

    assert survivors("env=keepaway_3v2") == 0.3 and survivors("env=maze_hard") == 0
    assert survivors("env=keepaway_3v2", "variant.survivors=0.1") == 0.1


def test_a_folder_follows_from_all_but_how_far_and_how_fast(settings_for):
    plain = settings_for().folder
    assert settings_for(generations=7, jobs=2, checkpoint_seconds=1, population=250).folder == plain
    changes = [{"seed": 1}, {"population": 9}, {"algorithm.add_node": 0.5}, {"env.max_steps": 9}]
    assert len({plain, *(settings_for(**change).folder for change in changes)}) == 5


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_users_config_files(newline, cli, tmp_path):
    folder = tmp_path / "mes réglages"
    (folder / "variant").mkdir(parents=True)
    mine = "\ufeff# Mine\nscorer:\n  name: hybrid\n  rho: 0.9\n\nmap_share: 1\n"
    (folder / "variant" / "mine.yaml").write_text(mine, "utf-8", newline=newline)
    sweep = "defaults: [config, {override variant: mine}, _self_]\npopulation: 12\n"
    sweep += "hydra: {mode: MULTIRUN, sweeper: {params: {seed: 'range(2)'}}}\n"
    (folder / "sweep.yaml").write_text(sweep, newline=newline)
    code, out, _ = cli("run", "--config-dir", folder, "--config-name", "sweep", "--cfg", "job")
    runs = list(yaml.safe_load_all(out))
    assert code == 0 and [(run["seed"], run["population"]) for run in runs] == [(0, 12), (1, 12)]
    assert (runs[0]["variant"]["name"], runs[0]["variant"]["scorer"]["rho"]) == ("mine", 0.9)
    assert re.search(r"mine +.*réglages", cli("list", "--config-dir", folder)[1])


def test_list_and_help_show_what_is_installed(cli, capsys):
    listing = cli("list")[1]
    for name in ("maze_hard", "keepaway_6v5", "hyperneat", "me_ons", "maze_transfer"):
        assert re.search(rf"^  {name} +stepstones$", listing, re.MULTILINE)
    assert "algorithm.add_node=0.03\n    The chance that" in cli("list", "neat")[1]
    assert "holdout.test_episodes=500" in cli("list", "settings")[1]
    with pytest.raises(SystemExit):
        cli("--help")
    assert "variant: " in capsys.readouterr().out
