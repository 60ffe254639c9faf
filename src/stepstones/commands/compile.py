"""`stepstones compile`: compiles kernels into the cache, so that later runs need not."""

import contextlib
import sys
import time
import typing
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
from joblib import cpu_count
from pydantic import BaseModel

import stepstones
from stepstones.config.composer import GROUPS, Composer, nested, option_config
from stepstones.config.run_settings import RunSettings
from stepstones.contracts.settings import merged
from stepstones.envs.compiled.cache import cache_folder
from stepstones.errors import UserError, unknown
from stepstones.registry import registry
from stepstones.runs.preparation import settings_from
from stepstones.sweeps import rehearsals
from stepstones.sweeps.compilers import Compilers
from stepstones.sweeps.rehearsals import Rehearsal

Choice = dict[str, Any]  # Config options by group, and values by dotted key.


def main(arguments: Namespace) -> int:
    """Compile the missing kernels in worker processes, and print how many there were."""
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UserError(f"--jobs must be 1 or more, not {arguments.jobs}")
    start, queue = time.monotonic(), list(rehearsals_for(arguments.names))
    if not (folder := cache_folder()):
        raise UserError("no cache can be written; set NUMBA_CACHE_DIR to a folder that can")
    cores = arguments.jobs or int(cpu_count())
    subject = ", ".join(arguments.names) or "every environment and algorithm"
    print(f"Compiling what {folder} lacks for {subject}.", file=sys.stderr)
    with Compilers(queue) as compilers:
        compilers.start(cores)
        compilers.wait()
    kernels = {kernel for _, outcome in compilers.outcomes for kernel in outcome.kernels}
    done = f"Compiled {len(kernels)} kernels" if kernels else "Found all kernels compiled"
    print(f"{done}, in {time.monotonic() - start:.0f} s.")
    failures = {
        f"\n  {rehearsal.name}: {outcome.error}": None
        for rehearsal, outcome in compilers.outcomes
        if outcome.error and not outcome.is_refused
    }
    if failures:
        raise UserError(f"some kernels may be missing, since these failed:{''.join(failures)}")
    return 0


def rehearsals_for(names: Sequence[str]) -> Iterator[Rehearsal]:
    """Yield rehearsals that call every kernel of the named environments and algorithms.

    With no names, all that are installed are covered. Each setting with a few fixed values, such as
    `env.rules`, is tried with each value, one setting at a time. The simulations come first,
    because they take longest to compile.
    """
    composer = Composer()
    all_envs, all_algorithms = registry().options("env"), composer.options("algorithm")
    for name in names:
        if name not in all_envs and name not in all_algorithms:
            allowed = sorted([*all_envs, *all_algorithms])
            raise UserError(unknown("environment or algorithm", name, allowed))

    def valid(choices: Iterator[Choice] | list[Choice]) -> Iterator[RunSettings]:
        for choice in choices:
            with contextlib.suppress(UserError):  # Such as an env that needs an id or a file.
                yield settings_from(_config(composer, choice))

    def of(work: Callable[[RunSettings], None], choices: Iterator[Choice]) -> Iterator[Rehearsal]:
        return (Rehearsal.of(work, settings) for settings in valid(choices))

    named_envs = [name for name in names if name in all_envs]
    runs = list(valid([{"env": name} for name in named_envs or sorted(all_envs)]))
    envs = list({run.env.kind: run.env for run in reversed(runs)}.values())[::-1]
    for env in envs if named_envs or not names else ():
        yield from of(rehearsals.whole_environment, _switched({"env": env.name}, "env", type(env)))

    (default,) = valid([{}])
    algorithms = [name for name in names if name in all_algorithms]
    algorithms = algorithms or ([default.algorithm.name] if names else list(all_algorithms))
    for name in algorithms:
        for run in valid([{"algorithm": name}]):
            choices = _switched({"algorithm": name}, "algorithm", type(run.algorithm))
            yield from of(rehearsals.whole_algorithm, choices)
        # The policy's kernels can depend on the environment, so try one generation on each.
        pairs = ({"env": env.name, "algorithm": name, "generations": 1} for env in envs)
        yield from of(rehearsals.whole_algorithm, pairs)
    scored = default.algorithm.name if default.algorithm.name in algorithms else algorithms[0]
    yield from of(rehearsals.search, _variants(scored))
    if not names:
        yield Rehearsal.of(rehearsals.pettingzoo_forms, default)


def _config(composer: Composer, choice: Choice) -> dict[str, Any]:
    """Return the config for a choice, avoiding Hydra where possible: it takes 0.1 s for each."""
    config = composer.config([])
    for group in choice.keys() & set(GROUPS):
        if entry := registry().options(group).get(name := choice[group]):
            config[group] = {"name": name} | option_config(entry)
        else:
            config[group] = composer.config([f"{group}={name}"])[group]
    if config["env"].get("kind") == "simulation":
        config["env"].setdefault("id", f"{__name__}:_any_simulation")
    return merged(config, nested({key: choice[key] for key in choice.keys() - set(GROUPS)}))


def _any_simulation() -> "stepstones.Simulation":
    """Return an empty simulation, which calls the kernels that all users' simulations share."""
    return stepstones.Simulation(
        lambda state, rng: None,
        lambda state, action, rng: (0.0, True),
        state_size=1,
        observation_space=gymnasium.spaces.Box(-1, 1, (1,)),
        action_space=gymnasium.spaces.Discrete(2),
        max_steps=1,
    )


def _variants(algorithm: str) -> Iterator[Choice]:
    """Yield a choice for each variant, and for each scorer and map with its `_switched` copies."""
    for name in registry().options("variant"):
        yield {"algorithm": algorithm, "variant": name}
    for kind in ("scorer", "map"):
        for name, entry in registry().entries[kind].items():
            choice = {"algorithm": algorithm, f"variant.{kind}.name": name}
            yield from _switched(choice, f"variant.{kind}", entry.settings)


def _switched(choice: Choice, prefix: str, settings: type[BaseModel]) -> Iterator[Choice]:
    """Yield `choice`, and a copy for each non-default value of each boolean or literal setting."""
    yield choice
    for name, field in settings.model_fields.items():
        for value in _values_of(field.annotation):
            if value != field.default:
                yield choice | {f"{prefix}.{name}": value}


def _values_of(annotation: Any) -> Sequence[Any]:
    """Return the values that a literal or boolean annotation allows, or none for another type."""
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    if type(None) in typing.get_args(annotation):
        return [value for each in typing.get_args(annotation) for value in _values_of(each)]
    return (False, True) if annotation is bool else ()
