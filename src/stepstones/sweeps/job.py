"""What a launcher runs."""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stepstones.registry import registry
from stepstones.runs import files
from stepstones.runs.provenance import put_entries
from stepstones.search.evaluators.worker import Setup


class Described(NamedTuple):
    """What Hydra's callbacks are told of a job."""

    config: dict[str, Any]
    overrides: Sequence[str] = ()
    folder: Path | None = None  # Without one, the sweep's own.


class Job(ABC):
    """Work that keeps its own results on disk, so that it can be repeated after any failure."""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def run(self) -> Any:
        """Do what is left to do. Hydra's callbacks get what this returns."""

    def described(self) -> Described:
        return Described({"job": self.label})

    def calls_back(self) -> bool:
        """Whether it has functions of the caller's, which with one worker are called in place."""
        return False

    def setups(self) -> list[Setup]:
        """What a worker must call first. By default, to learn all that a script has registered."""
        own = [entry for entry in registry().of_this_process() if entry.kind != "callback"]
        return [functools.partial(put_entries, own)]

    @abstractmethod
    def is_finished(self) -> bool: ...

    @abstractmethod
    def progress(self) -> float | None:
        """From 0 to 1 if it has started and not ended, else None. It must be cheap."""

    @abstractmethod
    def stamp(self) -> float:
        """A number that changes whenever `is_finished` may have, and is cheap to get."""

    @abstractmethod
    def note_failure(self, message: str) -> None:
        """Record a failure that the job could not record itself."""


class ProgressFile:
    """How far a job has come, for a progress bar in another process. It is never relied on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written_at = 0.0

    def write(self, share: float) -> None:
        if time.monotonic() - self._written_at > 0.5:
            self._written_at = time.monotonic()
            with contextlib.suppress(OSError):
                files.write(self._path, f"{share:.4f}", durably=False)

    def read(self) -> float | None:
        try:
            return float(files.read_text(self._path) or 0)
        except (OSError, ValueError):
            return None


def modified(path: Path) -> float:
    """When a file last changed, or 0 if there is none."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
