"""Builds a run's algorithm, scorer, map and descriptor, and checks each call to them."""

import contextlib
import dataclasses
import inspect
from collections.abc import Collection, Iterator, Sequence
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
    Encoding,
    Floats,
    Ids,
    Part,
    Scorer,
    State,
    Task,
)
from stepstones.contracts.batch import Picked
from stepstones.contracts.elite_map import STANDARD_COLUMNS, standard_columns
from stepstones.contracts.registrar import Entry
from stepstones.errors import UserError, refusals
from stepstones.search import checks

# Each part's random generator has its own stream, distinct from those of the episode seeds.
_STREAMS = {"algorithm": 1000, "scorer": 1001, "map": 1002, "descriptor": 1003}
_MAX_NUMBERS = 50_000_000  # The limit on population × size, for plain vectors.
# The columns that a table of elites has beside the measures, in a run and in a report.
_ELITE_COLUMNS = ("cell", "objective", "generation", "genome_id", "run", "variant", "map")


def build_parts(settings: RunSettings, task: Task) -> "Parts":
    """Build the parts that the settings name, for the environment's task.

    Raises:
        UserError: If a part is incompatible with the task or with another part.
    """
    variant, built = settings.variant, dict[str, Any]()

    def build(kind: str, task: Task, *algorithm: Algorithm[Any]) -> None:
        part_settings = settings.algorithm if kind == "algorithm" else getattr(variant, kind)
        if part_settings is not None:
            rng = np.random.default_rng([settings.seed, _STREAMS[kind]])
            about_run = task, settings.population, variant, rng, built.get("descriptor")
            context = Context(*about_run, **settings.front_settings)
            built[kind] = _new_part(settings.entry(kind), part_settings, context, *algorithm)

    build("descriptor", task)
    if "descriptor" in built and (names := built["descriptor"].names) is not None:
        task = task.model_copy(update={"axes": dict.fromkeys(names, Axis(low=0, high=1))})
    build("algorithm", task)
    build("scorer", task, built["algorithm"])
    build("map", task, built["algorithm"])
    return Parts(built, task)


def _new_part(entry: Entry, *arguments: Any) -> Any:
    """Instantiate a registered part, with a clear error if its `__init__` breaks the contract."""
    part_type, names = entry.load(), ("settings", "context", "algorithm")[: len(arguments)]
    rule = (
        f"{entry.kind} {entry.name} must have __init__(self, {', '.join(names)}), and hand those "
        "to super().__init__"
    )
    try:
        inspect.signature(part_type).bind(*arguments)
    except TypeError:
        raise UserError(rule) from None
    with refusals():
        part = part_type(*arguments)
    if not hasattr(part, "context"):
        raise UserError(rule)
    return part


class Parts:
    """The parts of one run, behind methods that call them and check what they return.

    Args:
        parts: The algorithm, the scorer, and any map and descriptor, keyed by those words.
        task: The run's task, with the descriptor's axes if there is a descriptor.

    Raises:
        UserError: If the parts are incompatible.
    """

    def __init__(self, parts: dict[str, Any], task: Task) -> None:
        self.task = task
        self.algorithm: Algorithm[Any] = parts["algorithm"]
        self.scorer: Scorer[Any] = parts["scorer"]
        self.map: EliteMap[Any] | None = parts.get("map")
        self.descriptor: Descriptor[Any] | None = parts.get("descriptor")
        self._parts: dict[str, Part[Any]] = parts
        self._logged: dict[str, list[str]] = {}
        self._contents: dict[int, bytes] = {}  # A cache of the map's genomes as bytes, by id.
        with refusals():
            self.algorithm.meet(self.scorer, self.map)
        self._check_together()

    def prepare(self) -> None:
        for part in self._parts.values():
            part.prepare()

    def start_generation(self) -> None:
        for part in self._parts.values():
            part.on_generation_start()

    def retests(self) -> tuple[list[Any], Ids]:
        """Return the genomes that the map wants evaluated again, and their ids."""
        if self.map is None:
            return [], np.empty(0, np.int64)
        return self._from_map(self.map.retests(), self.map.context.population - 2, "retests()")

    def ask(self, count: int, from_map: int) -> tuple[list[Any], Ids]:
        """Return `count` new genomes and their (count, 2) parent ids.

        The algorithm is given up to `from_map` elites to breed from.
        """
        elites, ids = list[Any](), np.empty(0, np.int64)
        if self.map is not None:
            elites, ids = self._from_map(self.map.sample(from_map), from_map, "sample()")
        source = self._label("algorithm")
        asked = self.algorithm.ask(count, elites)
        genomes = checks.genomes(asked, range(count, count + 1), source, "ask()")
        parents = self.algorithm.parent_ids(ids)
        if parents is None:
            return genomes, np.full((count, 2), NO_PARENT)
        return genomes, checks.finite(parents, (count, 2), source, "parent ids").astype(np.int64)

    def described(self, batch: Batch, *, learn: bool = False) -> Batch:
        """Return the batch with the descriptor's behaviours, or unchanged if there is none.

        With `learn`, the descriptor first learns from the batch. If that changes it, the scorer and
        the map refile what they hold.
        """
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
        """Offer a batch to the map, and return each genome's improvement (0 without a map)."""
        if self.map is None:
            return np.zeros(len(batch))
        return self._per_genome(self.map.add(batch), batch, "map", "values in add()")

    def score(self, batch: Batch) -> Floats:
        """Return the (genomes,) scores that selection uses."""
        scorer = self.scorer
        survivors = None if scorer.is_final else self.algorithm.standing_population()
        scores = scorer.score(batch) if survivors is None else scorer.score_among(batch, survivors)
        return self._per_genome(scores, batch, "scorer", "values")

    def elites(self) -> Batch:
        assert self.map is not None
        return checks.batch(self.map.elites(), self._label("map"), "elites()")

    def held_by_map(self) -> list[Batch]:
        """Return the map's elites and its contenders, or nothing if there is no map."""
        if self.map is None:
            return []
        return [batch for batch in (self.elites(), self.map.contenders()) if batch]

    def statistics(self, taken: Collection[str]) -> dict[str, float]:
        """Return the columns that the parts log for this generation.

        A UserError is raised if a name is in `taken`, or if two parts log the same name.
        """
        row: dict[str, float] = {}
        owners = dict.fromkeys(taken, "the run")
        owners |= dict.fromkeys(STANDARD_COLUMNS if self.map is not None else (), "the map")
        for kind, part in self._parts.items():
            source = self._label(kind)
            columns = checks.columns(part.statistics(), source, "statistics()")
            if sorted(columns) != self._logged.setdefault(kind, sorted(columns)):
                raise UserError(
                    f"{source} logged {self._logged[kind]} and now logs {sorted(columns)}, but "
                    "statistics() must give the same columns every time"
                )
            for name in columns.keys() & owners.keys():
                if not (part is self.map and name in STANDARD_COLUMNS):
                    raise UserError(
                        f"{source} logs the column {name}, which {owners[name]} logs too. Give it "
                        "another name in statistics()"
                    )
            if part is self.map and not columns.keys() >= set(STANDARD_COLUMNS):
                standard = standard_columns(self.map, self.elites().objectives)
                columns = checks.columns(standard, source, "statistics()") | columns
            owners |= dict.fromkeys(columns, source)
            row |= columns
        return row

    @contextlib.contextmanager
    def explaining_shadowed_methods(self) -> Iterator[None]:
        """Turn the TypeError from an attribute that shadows a part's method into a clear error."""
        try:
            yield
        except TypeError as error:
            for kind, part in self._parts.items():
                for name, value in vars(part).items():
                    is_called = f"{type(value).__name__}' object is not callable" in str(error)
                    if is_called and callable(getattr(type(part), name, None)):
                        raise UserError(
                            f"{self._label(kind)} sets self.{name}, which hides its method "
                            f"{name}(). Give the attribute another name"
                        ) from error
            raise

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

    def _check_together(self) -> None:
        """Raise a UserError if the parts and the task cannot work together."""
        for name in {*self.task.measures, *self.task.axes} & set(_ELITE_COLUMNS):
            raise UserError(
                f"a measure cannot be named {name}: tables of elites have the columns "
                f"{', '.join(_ELITE_COLUMNS)} of their own"
            )
        if self.task.bounds is None and type(self.algorithm).policy is Encoding.policy:
            self.algorithm.policy([])  # The default method raises a UserError that explains.
        population = self.algorithm.context.population
        if self.task.bounds is not None and population * self.task.bounds.shape[1] > _MAX_NUMBERS:
            raise UserError(f"population × env.size may be at most {_MAX_NUMBERS:,}")
        size = self.algorithm.ask_size
        if not (size is None or (isinstance(size, int | np.integer) and size > 0)):
            raise UserError(
                f"{self._label('algorithm')} has ask_size={size!r}, not None or a count"
            )
        if self.descriptor is None:
            return
        for name in set(self.descriptor.names or ()) & set(self.task.measures):
            raise UserError(f"{self._label('descriptor')} names an axis {name}, as a measure is")
        scorer_type = type(self.scorer)
        remembers = self.scorer.needs_measures and scorer_type.state is not Scorer.state
        if self.descriptor.learns and remembers and scorer_type.refile is Scorer.refile:
            raise UserError(
                f"{self._label('scorer')} needs refile() to run with {self._label('descriptor')}, "
                "which changes what a stored behaviour means as it learns"
            )

    def _from_map(self, returned: Any, most: int, method: str) -> tuple[list[Any], Ids]:
        """Check the genomes that the map returned, and return them with their ids."""
        genomes = checks.genomes(returned, range(most + 1), self._label("map"), method)
        ids = returned.ids if isinstance(returned, Picked) else None
        return genomes, self._ids_by_content(genomes) if ids is None else ids

    def _ids_by_content(self, genomes: Sequence[Any]) -> Ids:
        """Return the ids of genomes that the map gave as a plain list, by comparing their contents.

        Among identical genomes, the latest id is used. One that is not found gets `NO_PARENT`.
        """
        if not genomes:
            return np.empty(0, np.int64)
        self._contents = {
            genome_id: self._contents.get(genome_id) or content_of(self.algorithm, genome)
            for batch in self.held_by_map()
            for genome, genome_id in zip(batch.genomes, batch.ids.tolist(), strict=True)
        }
        ids = {content: genome_id for genome_id, content in sorted(self._contents.items())}
        found = [ids.get(content_of(self.algorithm, genome), NO_PARENT) for genome in genomes]
        return np.array(found, np.int64)

    def _per_genome(self, values: Any, batch: Batch, kind: str, what: str) -> Floats:
        checked = checks.finite(values, (len(batch),), self._label(kind), what)
        return checked.astype(np.float64, copy=False)


def content_of(encoding: Encoding[Any], genome: Any) -> bytes:
    """Return a genome's stored numbers as bytes, which are equal only for equal genomes."""
    return b"".join(array.tobytes() for array in encoding.encode(genome).values())
