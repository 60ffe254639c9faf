"""The settings of one run."""

import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, SerializeAsAny, field_validator, model_validator

from stepstones.contracts import Environment, Variant
from stepstones.contracts.registrar import VARIANT_PARTS, Entry
from stepstones.contracts.settings import (
    MAX_POPULATION,
    PartSettings,
    Settings,
    optional,
)
from stepstones.registry import Registry, registry

MAX_EPISODES_A_GENERATION = 1_000_000
MAX_GENERATIONS = 1_000_000
MAX_HYPERVOLUME_OBJECTIVES = 5  # With six, a full front's hypervolume takes over a second.

# These set a run's length, place and speed. Runs that differ only in them are the same run.
NOT_IDENTITY = frozenset(
    {"generations", "evaluations", "ticks", "jobs", "output", "checkpoint_seconds"}
)


class Holdout(Settings):
    """The settings for testing a noisy task's results on fresh episodes."""

    candidates: int = Field(default=20, ge=1, le=1000)
    """How many of the run's best genomes, and of its last generation's, may become champion."""
    selection_episodes: int = Field(default=100, ge=1, le=10_000)
    """The number of fresh episodes that each candidate plays, to choose the champion."""
    test_episodes: int = Field(default=500, ge=2, le=100_000)
    """The number of further fresh episodes that give the champion's held-out score."""
    map_episodes: int = Field(default=20, ge=1, le=10_000)
    """The number of fresh episodes for each elite of the map, and each member of a front."""
    solved_share: float = optional(0.8, gt=0, le=1)
    """A genome solves a noisy task if it succeeds in this share of `selection_episodes`."""


class RunSettings(Settings):
    """Every setting of a run. An environment's presets may replace the defaults given here."""

    env: SerializeAsAny[Environment]
    algorithm: SerializeAsAny[PartSettings]
    variant: Variant
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The seed from which all of the run's random numbers follow."""
    population: int = Field(default=150, ge=2, le=MAX_POPULATION)
    """The number of genomes that are evaluated in each generation."""
    generations: int = Field(default=100, ge=1, le=MAX_GENERATIONS)
    """Stop after this many generations. A larger number extends a finished run."""
    evaluations: int | None = optional(None, ge=1)
    """Stop after the generation that reaches this many. The default `generations` is ignored."""
    ticks: int | None = Field(default=None, ge=1)
    """Also stop after the generation in which this many time steps have been simulated."""
    episodes: int = Field(default=1, ge=1, le=10_000)
    """The number of episodes in one evaluation of a genome."""
    cutoff: int | None = optional(None, ge=1)
    """On Keep-away, end the search's episodes after this many cycles. Tests play whole episodes."""
    racing: bool = optional(False)
    """Play a generation's episodes in heats, and drop the worst genomes after each heat."""
    keep_evaluations: bool = optional(False)
    """Store a row for every evaluation, which `Run.evaluations` reads."""
    objectives: tuple[str, ...] = optional((), max_length=32)
    """The quantities of a Pareto front: `objective`, `size` or measures. `-name` minimises one."""
    reference: tuple[float, ...] | None = optional(None)
    """The hypervolume's reference point: the worst value of each of `objectives`, not negated."""
    stop_when_solved: bool = True
    """Stop after the first generation in which a genome solves the task."""
    holdout: Holdout = Holdout()
    init_from: str | None = None
    """A run folder or champion file whose genome the first generation starts from."""
    init_exact: bool = False
    """With `init_from`, start from exact copies only, instead of one copy and mutated ones."""
    init_digest: str | None = None
    """A digest of the genome in `init_from`. It is filled in for you."""
    output: str = Field("runs", min_length=1)
    """The folder below which the run's own folder is created."""
    jobs: int | None = Field(default=None, ge=1, le=1024)
    """The number of processes, or of threads in a single compiled run. By default, one per core."""
    checkpoint_seconds: float = Field(default=30.0, ge=0)
    """The time between checkpoints, in seconds."""
    # The next three apply to one command. They are neither stored nor part of a run's identity.
    callbacks: tuple[Any, ...] = Field(default=(), exclude=True)
    """The callbacks to call after each generation: registered names or, from Python, functions."""
    restart: bool = Field(default=False, exclude=True)
    """Start the run afresh. Its old folder is moved to `.restarted/`, and is not deleted."""
    ignore_changes: bool = Field(default=False, exclude=True)
    """Keep or resume a stored run even if the code of its environment or parts has changed."""

    _entries: dict[tuple[str, str], Entry] = PrivateAttr()

    def model_post_init(self, context: Registry | None) -> None:
        """Look up the named parts now, so that a later registration cannot change this run."""
        parts = {kind: getattr(self.variant, kind) for kind in VARIANT_PARTS}
        names = [(kind, part.name) for kind, part in parts.items() if part is not None]
        names += [("algorithm", self.algorithm.name), ("variant", self.variant.name)]
        names += [("environment", self.env.kind), ("env", self.env.option())]
        names += [("callback", name) for name in self.callbacks if isinstance(name, str)]
        known = (context or registry()).entries
        self._entries = {
            (kind, name): known[kind][name] for kind, name in names if name in known[kind]
        }

    @property
    def entries(self) -> list[Entry]:
        """The registry entries of the env, parts, variant and callbacks that the settings name."""
        return list(self._entries.values())

    def entry(self, kind: str) -> Entry:
        """Return the entry of the run's algorithm, scorer, map or descriptor."""
        return next(entry for entry in self.entries if entry.kind == kind)

    @field_validator("callbacks", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, str) or callable(value):
            return (value,)
        return () if value is None else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.population * self.episodes > MAX_EPISODES_A_GENERATION:
            raise ValueError(
                f"population={self.population} × episodes={self.episodes} may be at most "
                f"{MAX_EPISODES_A_GENERATION:,}"
            )
        return self

    @model_validator(mode="after")
    def _check_objectives(self) -> Self:
        given, count = f"objectives=[{','.join(self.objectives)}]", len(self.objectives)
        names = {name.removeprefix("-") for name in self.objectives}
        if count and (len(names) < max(count, 2) or "" in names):
            raise ValueError(f"{given} must name two or more quantities, each of them once")
        if self.reference is None:
            return self
        if len(self.reference) != count or not count:
            raise ValueError(
                f"reference={list(self.reference)} must have one number for each of {given}"
            )
        if count > MAX_HYPERVOLUME_OBJECTIVES:
            raise ValueError(
                f"reference is for the hypervolume of at most {MAX_HYPERVOLUME_OBJECTIVES} "
                f"objectives, not {count}"
            )
        return self

    @property
    def front_settings(self) -> dict[str, Any]:
        """`objectives` and `reference` as keyword arguments for a `Context`, if they are set."""
        return self.model_dump(include={"objectives", "reference"})

    def is_done(self, generations: int, ticks: int, solved_at: int | None) -> bool:
        """Return True if a run with these counts of generations and ticks should stop."""
        solved = self.stop_when_solved and solved_at is not None
        return solved or generations >= self.generations or ticks >= (self.ticks or math.inf)

    def identity(self) -> dict[str, Any]:
        """Return the settings that identify the run, with input files' contents but not paths."""
        identity = self.model_dump(mode="json", exclude={*NOT_IDENTITY, "init_from"})
        for name in self.env.file_settings:
            identity["env"].pop(name, None)
        return identity

    @property
    def digest(self) -> str:
        """A short hash of the settings that identify the run, apart from its seed."""
        return self._digest({})

    @property
    def folder(self) -> Path:
        """The run's folder: `OUTPUT/ENV/ALGORITHM/VARIANT/seedN-DIGEST`."""
        names = (self.env.name, self.algorithm.name, self.variant.name)
        steps = [re.sub(r"[^\w-]", "_", name)[:60] for name in names]
        stem = Path(self.output, *steps).expanduser() / f"seed{self.seed}"
        # Release 0.1.0 hashed an input file's path as typed. Use such a folder if there is one.
        typed = {name: getattr(self.env, name) for name in self.env.file_settings}
        for name, path in ((name, path) for name, path in typed.items() if isinstance(path, str)):
            whole = Path(path).expanduser().absolute()
            short = (
                Path(path).as_posix()
                if not whole.is_relative_to(Path.cwd())
                else whole.relative_to(Path.cwd()).as_posix()
            )
            for spelling in (path, short, f"./{short}", str(whole)):
                if (folder := Path(f"{stem}-{self._digest({name: spelling})}")).is_dir():
                    return folder
        return Path(f"{stem}-{self.digest}")

    def _digest(self, paths: dict[str, str]) -> str:
        """Return the digest, with `paths` added to the env's settings as old releases had them."""
        # Defaults are left out, so that a setting added in a later release changes no digest.
        chosen = self.model_dump(
            mode="json", exclude={*NOT_IDENTITY, "init_from", "seed"}, exclude_defaults=True
        )
        env_values = {k: v for k, v in chosen["env"].items() if k not in self.env.file_settings}
        text = json.dumps(chosen | {"env": env_values | paths}, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:10]
