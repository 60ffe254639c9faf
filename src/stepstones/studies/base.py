"""What every study has."""

import contextlib
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import filelock
from pydantic import Field

from stepstones.config.composer import Composer, nested, with_groups_as_dicts
from stepstones.config.run_settings import RunSettings
from stepstones.contracts.settings import Settings, merged, validated
from stepstones.errors import UserError
from stepstones.runs import files
from stepstones.runs.folder import LOCK_SECONDS
from stepstones.runs.preparation import with_seed
from stepstones.runs.stored import Run
from stepstones.studies.ledger import Ledger, Rows, StudyJob, Tables
from stepstones.studies.run_job import StudyRun
from stepstones.sweeps.job import Described
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.plan import plan_one

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


__all__ = ["Protocol", "Study"]


class Protocol(Settings):
    """A study's settings at one scale. A subclass adds its own, such as `seeds`.

    Attributes:
        sizes: The settings that say only how much of the study to run, and so may change between
            two commands on one folder.
    """

    sizes: ClassVar[frozenset[str]] = frozenset({"seeds"})

    name: str
    scale: Literal["quick", "paper"]
    output: str
    jobs: int | None = Field(default=None, ge=1, le=1024)
    run: dict[str, Any] = Field(default_factory=dict)
    """Settings for every run of the study."""


Own = TypeVar("Own", bound=Protocol)


def _label(key: str, value: Any, settings: RunSettings) -> Any:
    """A treatment's value as it stands in a table."""
    if isinstance(value, str | int | float):
        return value
    part = getattr(settings, key, None)
    return getattr(part, "name", None) or getattr(value, "__name__", None) or str(value)


class Study(ABC, Generic[Own]):
    """A named protocol: it fills tables with jobs, and draws its report from those tables alone.

    A subclass names its `Protocol` in brackets, and has `stages`.

    Attributes:
        title: Of its report.
        reports_runs: Whether the report goes on to the ordinary one on its runs.
        protocol: Its settings.
        folder: Where its tables, runs and report go.

    Example:
        ```python
        class Sizes(stepstones.Protocol):
            seeds: int = 5

        class Deception(stepstones.Study[Sizes]):
            def stages(self):
                treatments = [{"env": "maze_hard", "variant": name} for name in ("os", "ns")]
                yield "Runs", self.runs(treatments, self.protocol.seeds)
        ```
    """

    title: ClassVar[str] = "A study"
    reports_runs: ClassVar[bool] = True

    def __init__(self, protocol: Own, composer: Composer, command: str | None = None) -> None:
        self.protocol = protocol
        self.folder = Path(protocol.output).expanduser()
        self.ledger = Ledger(self.folder)
        self.command = command
        self.errors: dict[str, str] = {}
        self._composer = composer
        self._record_file = self.ledger.tables_folder / "study.json"

    @abstractmethod
    def stages(self) -> Iterator[tuple[str, Sequence[StudyJob]]]:
        """Named lists of jobs. The tables hold each one's results before the next is asked for."""

    def sections(self, tables: Tables) -> "list[Section]":
        """The study's own part of its report, from `stepstones.analysis.page`.

        Args:
            tables: Each table that the jobs filled, by name. Those of `runs` fill "runs", with a
                row of labels and scores for each run.
        """
        return []

    def runs(
        self,
        treatments: Sequence[Mapping[str, Any]],
        seeds: int,
        extract: Callable[[Run], Rows] | None = None,
    ) -> list[StudyJob]:
        """A job for each treatment and seed, seed by seed.

        Args:
            treatments: For each, arguments as for `stepstones.run`. They label its rows.
            seeds: How many, from 0.
            extract: Takes a finished run, and returns further rows by the name of their table.
        """
        jobs: list[tuple[str, RunSettings, dict[str, Any]]] = []
        for chosen in treatments:
            settings = self.run_settings(**chosen)
            labels = {key: _label(key, value, settings) for key, value in chosen.items()}
            key = "-".join(re.sub(r"[^\w.+-]", "_", str(label)) for label in labels.values())
            if any(key == other for other, _, _ in jobs):
                raise UserError(f"two treatments of study {self.protocol.name} are both {key}")
            jobs.append((key, settings, labels))
        return [
            StudyRun(
                self.ledger, f"{key}-{seed:03}", with_seed(own, seed), labels, self.command, extract
            )
            for seed in range(seeds)
            for key, own, labels in jobs
        ]

    def run_settings(self, **chosen: Any) -> RunSettings:
        """Checked settings for one of the study's runs; arguments as for `stepstones.run`."""
        layers = (nested(with_groups_as_dicts(each)) for each in (self.protocol.run, chosen))
        return plan_one(
            self._composer, merged(*layers, {"output": str(files.inside(self.folder, "runs"))})
        )

    def record(self) -> dict[str, Any]:
        """The protocol that the tables were filled under, and the wall time so far."""
        return files.read_json(self._record_file)

    def adopt_stored_protocol(self) -> None:
        """Go by the protocol of the tables in the folder, to redraw them."""
        stored = self.record()["protocol"] | {"output": self.protocol.output}
        self.protocol = validated(type(self.protocol), stored)

    def run(self, hydra_overrides: Sequence[str] = ()) -> None:
        """Run the unfinished jobs, stage by stage. Those that fail are left in `errors`."""
        stages = self.stages()
        stage = next(stages, None)  # Checks the runs' settings before anything is written.
        whole = Described(self.protocol.model_dump(mode="json"), (), self.folder)
        launcher = Launcher(self._composer, hydra_overrides, whole, self.protocol.jobs)
        with self._claimed(), launcher:
            while stage and not self.errors:
                description, jobs = stage
                finished = self.ledger.finished()
                try:
                    self.errors |= launcher.run(
                        [j for j in jobs if j.key not in finished], description
                    )
                finally:
                    self.ledger.collect()
                stage = next(stages, None)

    @contextlib.contextmanager
    def _claimed(self) -> Iterator[None]:
        """Hold the folder, refuse tables of another protocol, and count the wall time."""
        for folder in (self.ledger.tables_folder, self.ledger.pending_folder):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = files.lock(self.ledger.pending_folder, LOCK_SECONDS)
        except filelock.Timeout:
            raise UserError(f"another command is working in {self.folder}") from None
        with lock:
            protocol = self.protocol.model_dump(mode="json", exclude={"output", "jobs"})
            before = self.record() if self._record_file.exists() else {"protocol": protocol}
            for key, value in protocol.items():
                if key not in self.protocol.sizes and before["protocol"].get(key, value) != value:
                    raise UserError(
                        f"{self.folder} holds a study with {key}={before['protocol'][key]}, not "
                        f"{value}. Choose another output"
                    )
            record: dict[str, Any] = {
                "protocol": protocol,
                "wall_seconds": before.get("wall_seconds", 0),
            }
            files.write_json(self._record_file, record)
            start = time.monotonic()
            try:
                yield
            finally:
                record["wall_seconds"] += round(time.monotonic() - start)
                files.write_json(self._record_file, record)
