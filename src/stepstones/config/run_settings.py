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
MAX_HYPERVOLUME_OBJECTIVES = 5  # With one more, that of a full front takes over a second.

# These say how far to go, where and how fast: runs that differ only in them are the same run.
NOT_IDENTITY = frozenset(
    {"generations", "evaluations", "ticks", "jobs", "output", "checkpoint_seconds"}
)


class Holdout(Settings):
    """How a noisy task's results are tested again."""

    candidates: int = Field(default=20, ge=1, le=1000)
    """How many of the run's best genomes, and of its last generation's, vie to be champion."""
    selection_episodes: int = Field(default=100, ge=1, le=10_000)
    """Fresh episodes for each candidate."""
    test_episodes: int = Field(default=500, ge=2, le=100_000)
    """Other fresh episodes for the champion."""
    map_episodes: int = Field(default=20, ge=1, le=10_000)
    """Fresh episodes for each elite of the corrected map."""
    solved_share: float = optional(0.8, gt=0, le=1)
    """The share of `selection_episodes` fresh ones in which a genome must succeed, to solve."""


class RunSettings(Settings):
    """Every resolved setting of a run. An environment brings its own defaults."""

    env: SerializeAsAny[Environment]
    algorithm: SerializeAsAny[PartSettings]
    variant: Variant
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Fixes the whole run."""
    population: int = Field(default=150, ge=2, le=MAX_POPULATION)
    """Genomes evaluated in a generation."""
    generations: int = Field(default=100, ge=1, le=MAX_GENERATIONS)
    """When to stop. More generations extend a finished run."""
    evaluations: int | None = optional(None, ge=1)
    """Stop after the generation that reaches this many. It lifts the default `generations`."""
    ticks: int | None = Field(default=None, ge=1)
    """Also stop after the generation in which this many time steps have been simulated."""
    episodes: int = Field(default=1, ge=1, le=10_000)
    """Episodes in one evaluation."""
    cutoff: int | None = optional(None, ge=1)
    """On Keep-away, cut a search's episodes after so many cycles. Held-out ones are whole."""
    racing: bool = optional(False)
    """Give all of a generation's episodes only to the genomes that stay in contention."""
    keep_evaluations: bool = optional(False)
    """Store a row for every evaluation, as `Run.evaluations`."""
    objectives: tuple[str, ...] = optional((), max_length=32)
    """Keep a Pareto front over these: `objective`, `size` or measures. A minus minimises."""
    reference: tuple[float, ...] | None = optional(None)
    """For `hypervolume`: the worst value of each of `objectives`, in its own sign and unit."""
    stop_when_solved: bool = True
    """Stop after the first generation in which a genome solves the task."""
    holdout: Holdout = Holdout()
    init_from: str | None = None
    """A run folder or champion file whose genome seeds the population."""
    init_exact: bool = False
    """Seed with exact copies only, not one copy and its mutants."""
    init_digest: str | None = None
    """Identifies the genome behind `init_from`. It is filled in for you."""
    output: str = Field("runs", min_length=1)
    """The root under which the run's folder goes."""
    jobs: int | None = Field(default=None, ge=1, le=1024)
    """Processes, or threads in a single run of ours. By default, one per core."""
    checkpoint_seconds: float = Field(default=30.0, ge=0)
    """Time between checkpoints."""
    # These steer one command, and are neither stored nor part of a run's identity.
    callbacks: tuple[Any, ...] = Field(default=(), exclude=True)
    """What to call after each generation: registered names or, from Python, functions."""
    restart: bool = Field(default=False, exclude=True)
    """Start the run afresh. Its old folder is set aside, not deleted."""
    ignore_changes: bool = Field(default=False, exclude=True)
    """Go on although the code of the run's environment or plugins has changed."""

    _entries: dict[tuple[str, str], Entry] = PrivateAttr()

    def model_post_init(self, context: Registry | None) -> None:
        """Look up what the settings name, so that later registrations cannot change this run."""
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
        """Everything registered that these settings name."""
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
        """`objectives` and `reference`, as a `Context` takes them; nothing without a front."""
        return self.model_dump(include={"objectives", "reference"})

    def is_done(self, generations: int, ticks: int, solved_at: int | None) -> bool:
        """Whether a run that has come this far should stop."""
        solved = self.stop_when_solved and solved_at is not None
        return solved or generations >= self.generations or ticks >= (self.ticks or math.inf)

    def identity(self) -> dict[str, Any]:
        """The settings that make this run what it is. A file counts by its content alone."""
        identity = self.model_dump(mode="json", exclude={*NOT_IDENTITY, "init_from"})
        for name in self.env.file_settings:
            identity["env"].pop(name, None)
        return identity

    @property
    def digest(self) -> str:
        """The same for all seeds of a setting."""
        return self._digest({})

    @property
    def folder(self) -> Path:
        """output/env/algorithm/variant/seedN-digest."""
        names = (self.env.name, self.algorithm.name, self.variant.name)
        steps = [re.sub(r"[^\w-]", "_", name)[:60] for name in names]
        stem = Path(self.output, *steps).expanduser() / f"seed{self.seed}"
        # Release 0.1.0 counted a file's path as it was typed. A folder that it made stays in use.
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
        # Defaults are left out, so that a setting added in a later release moves no run.
        chosen = self.model_dump(
            mode="json", exclude={*NOT_IDENTITY, "init_from", "seed"}, exclude_defaults=True
        )
        own = {k: v for k, v in chosen["env"].items() if k not in self.env.file_settings}
        text = json.dumps(chosen | {"env": own | paths}, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:10]
