"""Hydra's habits: its own keys, interpolation, config files and a host application."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import stepstones

SMALL = ["population=8", "generations=2", "stop_when_solved=false"]


def planned(cli, *arguments):
    code, out, error = cli("run", "--cfg", "job", *arguments)
    assert code == 0, error
    return list(yaml.safe_load_all(out))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-m", "hydra.job.chdir=true"], "hydra.job.chdir"),
        (["-m", "hydra.sweep.subdir=here"], "hydra.sweep.subdir"),
        (["-m", "hydra.run.dir=here"], "hydra.run.dir"),
        (["hydra.sweep.dir=here"], "hydra.sweep.dir"),
        (["hydra.output_subdir=.hydra"], "hydra.output_subdir"),
        (["hydra.help.app_name=mine"], "hydra.help.app_name"),
        (["hydra.run.dir=here", "output=there"], "hydra.run.dir"),
        (["-m", "seed=shuffle(range(1000000000))"], "10,000 runs"),
        (["algorithm=hyperneat", "algorithm.layers=[1000,900]", "population=250"], "layers"),
        (["ticks=100,000"], "comma"),
    ],
)
def test_refusals(arguments, cause, cli):
    code, _, error = cli("run", *SMALL, *arguments)
    assert code and cause in error and len(error.splitlines()) == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize("arguments", [["hydra.run.dir=here"], ["-m", "hydra.sweep.dir=here"]])
def test_hydras_folders_are_the_output(arguments, cli):
    assert planned(cli, *arguments)[0]["output"] == "here"


def test_interpolation_sees_resolved_settings(cli):
    (run,) = planned(cli, "env=keepaway_3v2", "output=runs/${env.name}-${population}")
    assert run["output"] == "runs/keepaway_3v2-150"
    runs = planned(cli, "-m", "env=maze_random", "env.random.maze_seed=${...seed}", "seed=0,1,2")
    assert [run["env"]["random"]["maze_seed"] for run in runs] == [0, 1, 2]
    assert planned(cli, "~variant.map")[0]["variant"]["map"] is None


def test_composing_again_sees_an_edited_file_a_new_registration_and_the_working_folder(
    cli, monkeypatch
):
    Path("conf/variant").mkdir(parents=True)
    for share in (0.25, 0.5):
        Path("conf/variant/mine.yaml").write_text(f"inherits: me_os\nmap_share: {share}")
        assert planned(cli, "-cd", "conf", "variant=mine")[0]["variant"]["map_share"] == share
        stepstones.register(lambda r, s=share: r.variant("kept", inherits="me_os", map_share=s))
        (run,) = planned(cli, "variant=kept", "output='${hydra:runtime.cwd}'")
        assert run["variant"]["map_share"] == share
    monkeypatch.chdir("conf")
    (run,) = planned(cli, "variant=kept", "output='${hydra:runtime.cwd}'")
    assert run["output"] == str(Path.cwd())


def test_a_sweep_has_one_now(cli):
    runs = planned(cli, "-m", "output=runs/${now:%S-%f}", "population=10,20,30")
    assert len(runs) == 3 and len({run["output"] for run in runs}) == 1


def test_a_sweep_over_ticks_reaches_the_largest(cli):
    arguments = ["population=10", "stop_when_solved=false", "hydra/launcher=basic"]
    assert cli("run", "-m", *arguments, "ticks=4000,40000")[0] == 0
    assert stepstones.results("runs")["ticks"].max() >= 40_000


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.yaml", "population: 60"),
        ("mine.yml", "\ufeff# Mine\r\n\r\npopulation: 60\r\n"),
        ("MINE.YAML", "population: 60"),
    ],
)
def test_a_config_needs_no_defaults(name, text, cli):
    Path(name).write_bytes(text.encode())
    (run,) = planned(cli, "--config-dir", ".", "-cn", name)
    assert (run["population"], run["env"]["name"]) == (60, "maze_hard")


ALIASES = "a0: &a0 [1]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(9)
)


@pytest.mark.parametrize("content", ["population: 60".encode("utf-16"), ALIASES.encode()])
def test_a_bad_config_is_named(content, cli):
    Path("mine.yaml").write_bytes(content)
    code, _, error = cli("run", "--config-dir", ".", "-cn", "mine")
    assert code and "mine.yaml" in error and len(error.splitlines()) == 1


HOST = """
import dataclasses, hydra, stepstones
from hydra import version
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig

@dataclasses.dataclass
class Config:
    size: int = 8

ConfigStore.instance().store("config", Config)

def state():
    return version.getbase(), HydraConfig.get().job.name, hydra.compose("config")

@hydra.main(None, "config", version_base="1.2")
def main(config):
    before = state()
    run = stepstones.run(population=config.size, generations=2)
    stepstones.sweep(seed=[1, 2], population=8, generations=2, jobs=1, callbacks=CALLBACKS)
    print(run.summary["evaluations"], state() == before)

main()
"""


@pytest.mark.parametrize(  # A callback keeps the sweep in the host's process.
    "callbacks", ["[lambda search: None]", pytest.param("[]", marks=pytest.mark.slow)]
)
def test_a_host_applications_hydra_is_left_alone(callbacks, tmp_path):
    (tmp_path / "host.py").write_text(HOST.replace("CALLBACKS", callbacks))
    done = subprocess.run([sys.executable, "host.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("16 True\n"), done.stderr
