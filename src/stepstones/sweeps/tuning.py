"""Tunes settings with a Hydra sweeper plugin, such as Optuna's.

The plugin only proposes trials. Each trial is run as an ordinary sweep over its seeds.
"""

import contextlib
import random
import statistics
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stepstones.config.composer import Composer
from stepstones.config.hydra_keys import MAXIMISING, SAMPLER_SEEDS
from stepstones.config.run_settings import NOT_IDENTITY, RunSettings
from stepstones.contracts.settings import flattened
from stepstones.errors import UserError
from stepstones.runs.folder import RunFolder
from stepstones.runs.retest import selection_score
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.plan import Planned, plan


def tune(
    composer: Composer, typed: Sequence[str], params: Sequence[str], command: str | None
) -> Path:
    """Run a tuning. The sweeper plugin itself reports the best trial.

    Args:
        composer: The composer of the user's configs.
        typed: The command line's overrides.
        params: The entries of `hydra.sweeper.params`, as overrides.
        command: The command line, which each run's summary records.

    Returns:
        The output folder.
    """
    given = composer.parse([*params, *typed], multirun=True)
    # Plan one run from each list's first value, to find the output and check the settings.
    firsts = [
        f"{each.get_key_element()}={next(each.sweep_string_iterator())}"
        if each.is_sweep_override()
        else str(each.input_line)
        for each in given
        if not each.is_sweep_override() or each.is_choice_sweep()
    ]
    first = plan(composer, composer.expand(firsts, multirun=False))[0]
    launcher = Launcher.for_runs(composer, first, tuning=True)
    sweeper = launcher.hydra.sweeper()
    changes = _maximising(sweeper)
    is_optimiser = bool(changes)
    # Hide the seeds from an optimiser, or its best trial would only be a lucky seed.
    withheld = {
        each.key_or_group: str(each.input_line)
        for each in given
        if is_optimiser and _is_seed(each.key_or_group)
    }
    composer.expand(list(withheld.values()), multirun=True)  # Checks that the seeds are lists.
    changes |= _repeatable(sweeper)
    if params:
        changes["params"] = {
            key: value
            for key, value in sweeper["params"].items()
            if key.lstrip("+") not in withheld
        }
    for key, value in changes.items():
        launcher.hydra.set_sweeper(key, value)
    is_swept = {each.key_or_group: each.is_sweep_override() for each in given}
    fixed = {key for key in is_swept if not is_swept[key] and key not in withheld}

    def score(trials: Sequence[Sequence[str]]) -> list[float | UserError]:
        for override in composer.parse(trials[0] if is_optimiser else (), multirun=False):
            if override.key_or_group not in fixed:
                _require_tunable(override.key_or_group)
        with _random_state_kept():
            seeded = [[*trial, *withheld.values()] for trial in trials]
            return _scores(composer, launcher, seeded, command)

    arguments = [
        str(each.input_line) for each in given[len(params) :] if each.key_or_group not in withheld
    ]
    with launcher, _random_state_kept():
        if not _has_storage(sweeper):
            random.seed(0)  # Optuna's grid sampler draws from it, and has no seed of its own.
        launcher.hydra.tune(arguments, score)
    return launcher.root


def _scores(
    composer: Composer, launcher: Launcher, trials: Sequence[Sequence[str]], command: str | None
) -> list[float | UserError]:
    """Finish each trial's runs, and return for each trial its mean score or its first error."""
    planned = [plan(composer, composer.expand(trial, multirun=True)) for trial in trials]
    distinct: dict[Path, Planned] = {run.settings.folder: run for runs in planned for run in runs}
    if any(run.settings.restart for run in distinct.values()):
        raise UserError("restart=true cannot go with a sweeper plugin; choose another output")
    errors = launcher.finish(list(distinct.values()), "Trials", command)
    scores: list[float | UserError] = []
    for runs in planned:
        failed = [folder for run in runs if (folder := str(run.settings.folder)) in errors]
        if failed:
            scores.append(UserError(f"the trial in {failed[0]} failed: {errors[failed[0]]}"))
        else:
            scores.append(statistics.fmean(_score(run.settings) for run in runs))
    return scores


def _score(settings: RunSettings) -> float:
    """Return the score on which a run's champion was chosen.

    The held-out score is not used, so that it remains an unbiased figure for the best trial.
    """
    return selection_score(RunFolder(settings).open(), settings)


def _maximising(sweeper: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that make this sweeper maximise, or raise if it is set to minimise.

    An unknown sweeper gives a warning and an empty dict.
    """
    settings = flattened(sweeper)
    wanted = {key: value for key, value in MAXIMISING.items() if key in settings}
    for key, value in wanted.items():
        if settings[key] not in (value, [value]):
            raise UserError(
                f"hydra.sweeper.{key}={settings[key]} is refused: a tuning has one score and "
                f"cannot minimise it, since a higher one is always better. Set it to {value}"
            )
    if not wanted:
        warnings.warn(
            f"{sweeper['_target_']} is a sweeper that stepstones does not know. If it optimises, "
            "see that it maximises and does not choose the seed",
            stacklevel=1,
        )
    return wanted


def _repeatable(sweeper: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings that seed an unseeded sampler, so that a repeated command repeats trials."""
    settings = flattened(sweeper)
    unseeded = [key for key in SAMPLER_SEEDS if key in settings and settings[key] is None]
    return {} if _has_storage(sweeper) else dict.fromkeys(unseeded, 0)


def _has_storage(sweeper: Mapping[str, Any]) -> bool:
    """Return True if Optuna keeps the study in a database, and so remembers its trials itself."""
    return bool(sweeper.get("storage") and sweeper.get("study_name"))


def _is_seed(key: str) -> bool:
    """Return True for the key `seed`, and for keys such as `env.random.maze_seed`."""
    return key.replace("_", ".").rpartition(".")[2] == "seed"


def _require_tunable(key: str) -> None:
    """Raise a UserError if `key` is a seed, or a setting that does not change a run's folder."""
    if _is_seed(key):
        raise UserError(
            f"{key} cannot be tuned, since the best trial would be a lucky seed. Give "
            f"'{key}=range(5)' on the command line, and each trial is the mean over those"
        )
    if key in NOT_IDENTITY:
        raise UserError(f"{key} cannot be tuned, since trials that differ only in it are one run")


@contextlib.contextmanager
def _random_state_kept() -> Iterator[None]:
    """Restore the state of Python's global random generator after the block."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
