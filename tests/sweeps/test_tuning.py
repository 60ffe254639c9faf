"""Sweeper plugins: what they are given, what they may choose, and which way they go."""

import logging
import sys
import types
from pathlib import Path

import pytest
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

import stepstones
from stepstones.runs.retest import selection_score

SMALL = ["population=8", "generations=2", "stop_when_solved=false", "variant.map=null"]
TUNE = ["run", "-m", *SMALL, "hydra/launcher=basic"]
OPTUNA = [*TUNE, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3"]
RATE = "algorithm.mutate_rate"


@pytest.fixture(autouse=True)
def _optuna_logs_nothing():
    """Its handler would keep the standard error of the first test."""
    logging.disable(logging.INFO)
    yield
    logging.disable(logging.NOTSET)


def findings(output="runs"):
    return yaml.safe_load(Path(output, "optimization_results.yaml").read_text())


def test_optuna_maximises_the_mean_selection_score_over_the_seeds(cli, settings_for):
    task = ["env=keepaway_3v2", "episodes=1", "env.max_seconds=9"]
    task += ["holdout={candidates:2,selection_episodes:5,test_episodes:5}"]
    code, _, error = cli(*OPTUNA, *task, f"{RATE}=interval(0.1,0.9)", "seed=range(2)")
    assert code == 0, error
    table = stepstones.results("runs")
    runs = map(stepstones.load, table["folder"])
    table["score"] = [selection_score(run, settings_for(**run.config)) for run in runs]
    trials = table.groupby(RATE)
    assert trials["seed"].agg(sorted).tolist() == [[0, 1]] * 3
    means = trials[["score", "holdout_objective"]].mean()
    best = means["score"].idxmax()
    assert means["score"].nunique() > 1 and findings()["best_params"] == {RATE: best}
    assert findings()["best_value"] == pytest.approx(means["score"][best])
    assert findings()["best_value"] != pytest.approx(means["holdout_objective"][best])


@pytest.mark.parametrize(
    "space",
    [
        [f"{RATE}=interval(0.1,0.9)"],
        ["hydra/sweeper/sampler=grid", f"{RATE}=range(0.1,0.9,0.01)"],
    ],
)
def test_an_interrupted_tuning_finds_its_finished_trials_again(space, cli):
    starts = []

    def interrupt_the_third_trial(search):
        if search.generation == 1:
            starts.append(search.folder)
            if len(starts) == 3:
                raise KeyboardInterrupt

    stepstones.register(lambda registrar: registrar.callback("stop", interrupt_the_third_trial))
    assert cli(*OPTUNA, *space, "callbacks=[stop]")[0] == 130
    code, _, error = cli(*OPTUNA, *space)
    assert code == 0 and "2 of 2 runs are already finished" in error
    table = stepstones.results("runs")
    assert sorted(map(Path, table["folder"])) == sorted(starts)
    assert set(table["status"]) == {"finished"}


def test_a_config_file_may_give_the_seeds_and_mention_minimising(cli):
    Path("mine.yaml").write_text(
        "# Not direction: minimize\n"
        "defaults: [config, {override hydra/sweeper: optuna}, _self_]\n"
        f"hydra: {{sweeper: {{n_trials: 1, params: {{seed: '4,5', {RATE}: 'interval(0.1,0.9)'}}}}}}"
    )
    assert cli(*TUNE, "-cd", ".", "-cn", "mine")[0] == 0
    assert stepstones.results("runs")["seed"].tolist() == [4, 5]
    assert list(findings()["best_params"]) == [RATE]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hydra.sweeper.direction=minimize"], "cannot minimise"),
        (["hydra.sweeper.direction=[maximize,maximize]"], "has one score"),
        (["hydra/sweeper=downhill"], "cannot minimise"),
        (["seed=interval(0,9)"], "is not a list of values"),
        (["hydra/sweeper=lucky"], "a lucky seed"),
        (["generations=range(2,9)"], "generations cannot be tuned"),
        (["restart=true"], "restart=true cannot go"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*search_space")
def test_refusals(arguments, cause, cli):
    Path("conf/hydra/sweeper").mkdir(parents=True)
    Path("conf/hydra/sweeper/downhill.yaml").write_text("defaults: [optuna]\ndirection: minimize")
    Path("conf/hydra/sweeper/lucky.yaml").write_text(
        "defaults: [optuna]\nsearch_space: {seed: {type: int, low: 0, high: 9}}"
    )
    code, _, error = cli(*OPTUNA, "-cd", "conf", *arguments)
    assert code == 1 and cause in error.splitlines()[-1] and "Traceback" not in error
    assert not Path("runs").exists()


class Noting(Sweeper):
    """Launches one trial, and writes down its own settings."""

    __module__ = "hydra_plugins.noting"

    def __init__(self, **settings):
        pass

    def setup(self, *, hydra_context, task_function, config):
        self.settings = config.hydra.sweeper
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context, task_function, config
        )

    def sweep(self, arguments):
        (result,) = self.launcher.launch([arguments], initial_job_idx=0)
        Noting.noted = self.settings, result.return_value


@pytest.fixture
def sweeper_like(monkeypatch):
    """Store the config `hydra/sweeper=noting`, with the given defaults."""
    plugins, store = Plugins.instance(), ConfigStore.instance()
    monkeypatch.setitem(plugins.class_name_to_class, "hydra_plugins.noting.Noting", Noting)
    monkeypatch.setitem(sys.modules, "hydra_plugins.noting", types.SimpleNamespace(Noting=Noting))
    monkeypatch.setitem(store.repo["hydra"], "sweeper", dict(store.repo["hydra"]["sweeper"]))
    return lambda **defaults: store.store(
        "noting", {"_target_": "hydra_plugins.noting.Noting", **defaults}, group="hydra/sweeper"
    )


def test_ax_which_minimises_by_default_is_made_to_maximise(sweeper_like, cli):
    downhill = {"minimize": True}
    sweeper_like(
        ax_config={"experiment": downhill, "early_stop": downhill, "client": {"random_seed": None}}
    )
    code, _, error = cli(*TUNE, "hydra/sweeper=noting")
    assert code == 0, error
    settings, score = Noting.noted
    assert settings.ax_config.experiment == settings.ax_config.early_stop == {"minimize": False}
    assert settings.ax_config.client.random_seed == 0
    assert score == pytest.approx(stepstones.results("runs")["best_objective"].item())
    typed = "hydra.sweeper.ax_config.experiment.minimize=true"
    assert "cannot minimise" in cli(*TUNE, "hydra/sweeper=noting", typed)[2]


def test_an_unknown_sweeper_gets_a_warning_and_may_list_seeds(sweeper_like, cli):
    sweeper_like()
    with pytest.warns(UserWarning, match="If it optimises, see that it maximises"):
        assert cli(*TUNE, "hydra/sweeper=noting", "seed=7")[0] == 0
    assert stepstones.results("runs")["seed"].tolist() == [7]
