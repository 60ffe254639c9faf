"""A run's algorithm, scorer, map and descriptor: built, saved, and called under their contracts."""

import dataclasses
import inspect
from collections.abc import Collection
from typing import Any

import numpy as np

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import (
    NO_PARENT,
    Algorithm,
    Axis,
    Batch,
    Context,
    Descriptor,
    EliteMap,
    Floats,
    Ids,
    Part,
    PartSettings,
    Scorer,
    State,
    Task,
)
from stepstones.contracts.elite_map import STANDARD_COLUMNS, standard_columns
from stepstones.errors import UserError, refusals
from stepstones.registry import registry
from stepstones.search import checks

# Each part's generator has a stream of its own, apart from those of the episodes.
_STREAMS = {"algorithm": 1000, "scorer": 1001, "map": 1002, "descriptor": 1003}
# The columns that a table of elites has beside the measures, in a run and in a report.
_ELITE_COLUMNS = ("cell", "objective", "generation", "genome_id", "run", "variant", "map")


class Parts:
    """Building them checks that they go together, and with the task."""

    def __init__(self, settings: RunSettings, task: Task) -> None:
        self._settings, self._parts, variant = settings, dict[str, Part[Any]](), settings.variant
        self._logged: dict[str, list[str]] = {}
        self.task = task
        self.descriptor: Descriptor[Any] | None = None
        if variant.descriptor is not None:
            self.descriptor = descriptor = self._build("descriptor", variant.descriptor)
            if descriptor.names is not None:
                axes = dict.fromkeys(descriptor.names, Axis(low=0, high=1))
                self.task = task.model_copy(update={"axes": axes})
        self.algorithm: Algorithm[Any] = self._build("algorithm", settings.algorithm)
        self.scorer: Scorer[Any] = self._build("scorer", variant.scorer, self.algorithm)
        self.map: EliteMap[Any] | None = None
        if variant.map is not None:
            self.map = self._build("map", variant.map, self.algorithm)
        with refusals():
            self.algorithm.meet(self.scorer, self.map)
        self._check_together(task)

    def prepare(self) -> None:
        for part in self._parts.values():
            part.prepare()

    def retests(self) -> list[Any]:
        """The genomes that the map wants evaluated again."""
        if self.map is None:
            return []
        most = self._settings.population - 2
        return checks.genomes(self.map.retests(), range(most + 1), self._label("map"), "retests()")

    def ask(self, count: int, from_map: int) -> tuple[list[Any], Ids]:
        """New genomes, `from_map` of them bred from elites, and their (count, 2) parents' ids."""
        elites, ids = self._sample(from_map)
        author = self._label("algorithm")
        asked = self.algorithm.ask(count, elites)
        genomes = checks.genomes(asked, range(count, count + 1), author, "ask()")
        parents = self.algorithm.parent_ids(ids)
        if parents is None:
            return genomes, np.full((count, 2), NO_PARENT)
        return genomes, checks.finite(parents, (count, 2), author, "parent ids").astype(np.int64)

    def described(self, batch: Batch, *, learn: bool = False) -> Batch:
        """The batch with the descriptor's behaviours, which with `learn` it first learns from."""
        if self.descriptor is None:
            return batch
        if learn and self.descriptor.learn(batch):
            self.scorer.refile()
            if self.map is not None:
                self.map.refile()
        behaviours = self.descriptor.describe(batch.measures)
        shape = len(batch), len(self.task.axes)
        behaviours = checks.finite(behaviours, shape, self._label("descriptor"), "behaviours")
        return dataclasses.replace(batch, behaviours=behaviours.astype(np.float64))

    def add(self, batch: Batch) -> Floats:
        """Offer a batch to the map. Returns the improvements, which are 0 if there is none."""
        if self.map is None:
            return np.zeros(len(batch))
        return self._per_genome(self.map.add(batch), batch, "map", "values in add()")

    def score(self, batch: Batch) -> Floats:
        scorer = self.scorer
        survivors = None if scorer.is_final else self.algorithm.standing_population()
        scores = scorer.score(batch) if survivors is None else scorer.score_among(batch, survivors)
        return self._per_genome(scores, batch, "scorer", "values")

    def elites(self) -> Batch:
        assert self.map is not None
        return checks.batch(self.map.elites(), self._label("map"), "elites()")

    def statistics(self, taken: Collection[str]) -> dict[str, float]:
        """What the parts log, none of it under a name that is `taken` or another part's."""
        row: dict[str, float] = {}
        owners = dict.fromkeys(taken, "the run")
        owners |= dict.fromkeys(STANDARD_COLUMNS if self.map is not None else (), "the map")
        for kind, part in self._parts.items():
            author = self._label(kind)
            own = checks.statistics(part.statistics(), author)
            if sorted(own) != self._logged.setdefault(kind, sorted(own)):
                raise UserError(
                    f"{author} logged {self._logged[kind]} and now logs {sorted(own)}, but "
                    "statistics() must give the same columns every time"
                )
            for name in own.keys() & owners.keys():
                if not (part is self.map and name in STANDARD_COLUMNS):
                    raise UserError(
                        f"{author} logs the column {name}, which {owners[name]} logs too. Give it "
                        "another name in statistics()"
                    )
            if part is self.map and not own.keys() >= set(STANDARD_COLUMNS):
                standard = standard_columns(self.map, self.elites().objectives)
                own = checks.statistics(standard, author) | own
            owners |= dict.fromkeys(own, author)
            row |= own
        return row

    def state(self) -> State:
        parts = self._parts.items()
        return {
            "parts": {kind: checks.state(part.state(), self._label(kind)) for kind, part in parts},
            "rngs": {kind: part.rng.bit_generator.state for kind, part in parts},
        }

    def restore(self, state: State) -> None:
        for kind, part in self._parts.items():
            part.restore(state["parts"][kind])
            part.rng.bit_generator.state = state["rngs"][kind]

    def _label(self, kind: str) -> str:
        return f"{kind} {self._parts[kind].settings.name}"

    def _build(self, kind: str, own: PartSettings, *algorithm: Algorithm[Any]) -> Any:
        settings, part_type = self._settings, registry().find(kind, own.name).load()
        rng = np.random.default_rng([settings.seed, _STREAMS[kind]])
        context = Context(self.task, settings.population, settings.variant, rng, self.descriptor)
        arguments = "settings, context" + ", algorithm" * len(algorithm)
        rule = (
            f"{kind} {own.name} must have __init__(self, {arguments}), and hand those to "
            "super().__init__"
        )
        try:
            inspect.signature(part_type).bind(own, context, *algorithm)
        except TypeError:
            raise UserError(rule) from None
        with refusals():
            part = self._parts[kind] = part_type(own, context, *algorithm)
        if not hasattr(part, "context"):
            raise UserError(rule)
        return part

    def _check_together(self, env_task: Task) -> None:
        for name in {*self.task.measures, *self.task.axes} & set(_ELITE_COLUMNS):
            raise UserError(
                f"a measure cannot be named {name}: tables of elites have the columns "
                f"{', '.join(_ELITE_COLUMNS)} of their own"
            )
        size = self.algorithm.ask_size
        if not (size is None or (isinstance(size, int | np.integer) and size > 0)):
            raise UserError(
                f"{self._label('algorithm')} has ask_size={size!r}, not None or a count"
            )
        if self.descriptor is None:
            return
        for name in set(self.descriptor.names or ()) & set(env_task.measures):
            raise UserError(f"{self._label('descriptor')} names an axis {name}, as a measure is")
        scorer_type = type(self.scorer)
        remembers = self.scorer.needs_measures and scorer_type.state is not Scorer.state
        if self.descriptor.learns and remembers and scorer_type.refile is Scorer.refile:
            raise UserError(
                f"{self._label('scorer')} needs refile() to run with {self._label('descriptor')}, "
                "which changes what a stored behaviour means as it learns"
            )

    def _sample(self, count: int) -> tuple[list[Any], Ids]:
        """Elites to breed from, and their ids."""
        if self.map is None:
            return [], np.empty(0, np.int64)
        ids = {}
        if count:
            elites = self.elites()
            ids = dict(zip(map(id, elites.genomes), elites.ids.tolist(), strict=True))
        drawn = self.map.sample(count)
        drawn = checks.genomes(drawn, range(count + 1), self._label("map"), "sample()")
        return drawn, np.array([ids.get(id(genome), NO_PARENT) for genome in drawn], np.int64)

    def _per_genome(self, values: Any, batch: Batch, kind: str, what: str) -> Floats:
        checked = checks.finite(values, (len(batch),), self._label(kind), what)
        return checked.astype(np.float64, copy=False)
