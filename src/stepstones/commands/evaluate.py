"""`stepstones evaluate`: tests a run's champion on fresh episodes."""

import json
import math
import warnings
from argparse import Namespace

from stepstones.contracts.environment import Environment
from stepstones.runs.retest import other_env, retest, stored_env
from stepstones.runs.stored import Run
from stepstones.sweeps.notices import compile_notice


def chosen_env(run: Run, arguments: Namespace) -> Environment:
    """Return the run's stored environment, after applying `--env` and any `env.*` overrides."""
    if arguments.env:
        return other_env(
            run.champion, run.config.get("env", {}), arguments.env, arguments.overrides
        )
    env = stored_env(run, trust=arguments.trust)
    if arguments.overrides:
        return other_env(run.champion, env.model_dump(), None, arguments.overrides)
    return env


def main(arguments: Namespace) -> int:
    """Print the champion's score, and warn if a noiseless task does not give the stored one."""
    run = Run(arguments.folder)
    env = chosen_env(run, arguments)
    with compile_notice():
        score = retest(run.champion, env, arguments.episodes, arguments.seed)
    stored, is_own_env = (
        run.summary["holdout_objective"],
        not (arguments.env or arguments.overrides),
    )
    is_exact = is_own_env and stored is not None and not run.champion.task.noisy
    if is_exact and not math.isclose(score.objective, stored, abs_tol=1e-3):
        warnings.warn(
            f"this champion scored {stored:.2f} when it was stored. Another kind of processor, or "
            "another version of a library, rounds otherwise, and an episode can turn on that",
            stacklevel=1,
        )
    if arguments.json:
        print(json.dumps({"env": env.name, **score._asdict()}))
        return 0
    episodes = f"{score.episodes} fresh episode{'' if score.episodes == 1 else 's'}"
    print(f"{env.name}: {score.objective:.2f} ± {score.se:.2f} over {episodes}")
    if score.success:
        print(f"  solved: {score.success:.0%}")
    for name, value in score.measures.items():
        print(f"  {name}: {value:.2f}")
    return 0
