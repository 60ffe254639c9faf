"""What every study has."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import filelock
from pydantic import Field

from stepstones.config.composer import Composer, nested
from stepstones.config.resolve import resolve
from stepstones.config.run_settings import RunSettings
from stepstones.contracts.settings import Settings, merged, validated
from stepstones.runs import files
from stepstones.studies.ledger import Ledger, StudyJob, Tables
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.plan import check

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


class Protocol(Settings):
    """A study's settings at one scale. Its file in `conf/study` gives them."""

    # Settings that say only how much of the study to run, and so may change between commands.
    sizes: ClassVar[frozenset[str]] = frozenset({"seeds"})

    name: str
    scale: Literal["quick", "paper"]
    output: str
    jobs: int | None = Field(default=None, ge=1, le=1024)
    run: dict[str, Any] = Field(default_factory=dict)
    """Settings for every run of the study."""


Own = TypeVar("Own", bound=Protocol)


class Study(ABC, Generic[Own]):
    """Fills tables, and draws its report from them alone."""

    title: ClassVar[str]
    protocol_type: ClassVar[type[Protocol]]
    reports_runs: ClassVar[bool] = True  # Whether the page goes on to the ordinary report.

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

    @abstractmethod
    def sections(self, tables: Tables) -> "list[Section]": ...

    def run_settings(self, **chosen: Any) -> RunSettings:
        """Checked settings for one of the study's runs; arguments as for `stepstones.run`."""
        groups = {k: {"name": v} for k, v in chosen.items() if k in ("env", "algorithm", "variant")}
        own = merged(nested(chosen | groups), {"output": str(self.folder / "runs")})
        settings = resolve(
            self._composer.config_from_python(merged(nested(self.protocol.run), own))
        )
        check(settings)
        return settings

    def record(self) -> dict[str, Any]:
        """The protocol that the tables were filled under, and the wall time so far."""
        return files.read_json(self._record_file)

    def adopt_stored_protocol(self) -> None:
        """Go by the protocol of the tables in the folder, to redraw them."""
        stored = self.record()["protocol"] | {"output": self.protocol.output}
        self.protocol = validated(type(self.protocol), stored)

    def run(self, launcher: Launcher) -> None:
        stages = self.stages()
        stage = next(stages, None)  # Checks the runs' settings before anything is written.
        with self._claimed():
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
            lock = filelock.FileLock(self.ledger.pending_folder / ".lock").acquire(0)
        except filelock.Timeout:
            raise ValueError(f"another command is working in {self.folder}") from None
        with lock:
            protocol = self.protocol.model_dump(mode="json", exclude={"output", "jobs"})
            before = self.record() if self._record_file.exists() else {"protocol": protocol}
            for key, value in protocol.items():
                if key not in self.protocol.sizes and before["protocol"].get(key, value) != value:
                    raise ValueError(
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
