"""Lists the settings under `hydra` that are obeyed, and refuses any other by name."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stepstones.contracts.settings import flattened
from stepstones.errors import UserError

# The default values of `hydra.run.dir` and `hydra.sweep.dir`, in our config and in Hydra's.
UNSET_FOLDERS = (
    "${output}",
    *(f"{root}/${{now:%Y-%m-%d}}/${{now:%H-%M-%S}}" for root in ("outputs", "multirun")),
)
# Hydra's defaults, which a main config gets if it does not include ours. They count as unset.
_HYDRA_DEFAULTS = {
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
# Keys under `hydra.sweeper` for Optuna, Nevergrad and Ax: the values that make each maximise, and
# then the seeds of their samplers.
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
    """Raise a UserError for a setting under `hydra` that would have no effect.

    Args:
        chosen: The `hydra` node of the user's composed config.
        usual: The `hydra` node of our default config.
        typed: The command line's overrides of that node. Only these are refused for setting a
            sweep's key in a single run or the reverse, since one config file may serve both.
        multirun: Whether the command is a sweep.
    """
    before = flattened(usual)
    changed = [
        key
        for key, value in flattened(chosen).items()
        if value not in (None, before.get(key), _HYDRA_DEFAULTS.get(key))
        and not _is_under(key, _FILLED_IN)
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
