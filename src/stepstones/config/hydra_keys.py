"""Which of Hydra's own settings are obeyed. Any other is refused by name."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stepstones.contracts.settings import flattened
from stepstones.errors import UserError

# What `hydra.run.dir` and `hydra.sweep.dir` are unless the user sets them: ours, and Hydra's own.
UNSET_FOLDERS = (
    "${output}",
    *(f"{root}/${{now:%Y-%m-%d}}/${{now:%H-%M-%S}}" for root in ("outputs", "multirun")),
)
# Hydra's own defaults, which a main config has if it does not include ours. They are replaced.
_HYDRAS = {
    "sweep.subdir": "${hydra.job.num}",
    "output_subdir": ".hydra",
    "job.chdir": False,
    "launcher.backend": "loky",
}
_FOR_SWEEPS = ("launcher", "sweeper", "sweep.dir")
_OBEYED = (
    *_FOR_SWEEPS,
    "run.dir",
    "callbacks",
    "mode",
    "searchpath",
    "verbose",
    "job_logging",
    "hydra_logging",
    "job.name",
    "job.env_set",
    "job.env_copy",
    "job.config",
)
_FILLED_IN = ("runtime", "overrides", "job.override_dirname", "job.config_name")  # By Hydra.
_REASONS = {
    "job.chdir": "runs are found by paths from the working folder",
    "sweep.subdir": "a run's folder follows from its settings, so that it can be resumed",
    "output_subdir": "each run writes its settings to its own config.yaml",
    "launcher.backend": "Hydra's joblib launcher always uses loky",
}
# Under `hydra.sweeper`, for Optuna, Nevergrad and Ax: the value that makes each maximise, and the
# seed of what it draws.
MAXIMISING = {
    "direction": "maximize",
    "optim.maximize": True,
    "ax_config.experiment.minimize": False,
    "ax_config.early_stop.minimize": False,
}
SAMPLER_SEEDS = ("sampler.seed", "optim.seed", "ax_config.client.random_seed")


def check(
    chosen: Mapping[str, Any], usual: Mapping[str, Any], typed: Sequence[str], *, multirun: bool
) -> None:
    """Refuse each setting that would have no effect.

    Args:
        chosen: The `hydra` node as composed.
        usual: That of our own config.
        typed: The command line's overrides of it. A config file may serve both a single run and a
            sweep, so only these are refused for belonging to the other.
        multirun: Whether it is a sweep.
    """
    before = flattened(usual)
    changed = [
        key
        for key, value in flattened(chosen).items()
        if value not in (None, before.get(key), _HYDRAS.get(key)) and not _is_under(key, _FILLED_IN)
    ]
    for key in (each.lstrip("+~").partition("=")[0][len("hydra.") :] for each in typed):
        key = key.replace("/", ".")
        changed += [key] * (
            _is_under(key, _FILLED_IN)
            or flattened(chosen).get(key) in ("${hydra.job.num}", ".hydra")
        )
        if _is_under(key, ("run.dir",) if multirun else _FOR_SWEEPS):
            kind = "a single run, so leave out -m" if multirun else "a sweep, so add -m"
            raise UserError(f"hydra.{key} applies only to {kind}")
    for key in changed:
        if key in _REASONS or not _is_under(key, _OBEYED):
            reason = _REASONS.get(key, "stepstones has no use for it")
            raise UserError(f"hydra.{key} cannot be set: {reason}")


def _is_under(key: str, prefixes: Collection[str]) -> bool:
    return any(key == prefix or key.startswith(f"{prefix}.") for prefix in prefixes)
