"""Checks that another process acts as the calling one does, before it is trusted with a job.

A worker imports the user's modules afresh. So it lacks what a script has set in them, and sees
edits that the calling process has not loaded. Probes show whether that changes any episode.
"""

import contextlib
import dataclasses
from collections.abc import Hashable
from typing import Self

from stepstones.config.run_settings import RunSettings
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.errors import describe
from stepstones.registry import OURS
from stepstones.runs import provenance, verification
from stepstones.runs.fingerprint import fingerprint
from stepstones.runs.preparation import new_loop
from stepstones.search.module_values import ModuleValues
from stepstones.search.probes import Probes


def check_key(settings: RunSettings) -> Hashable | None:
    """Return what runs that can share a check have in common, or None if all their code is ours."""
    named = (entry for entry in settings.entries if entry.kind != "callback")
    foreign = [entry for entry in named if entry.target and entry.package != OURS]
    if not foreign and not provenance.plays_foreign_code(settings):
        return None
    parts = tuple((entry.kind, entry.name, id(entry.target)) for entry in foreign)
    return settings.env.model_dump_json(), settings.algorithm.name, parts


@dataclasses.dataclass(frozen=True)
class WorkerCheck:
    """How the calling process acts with one environment and its parts.

    Attributes:
        settings: Those of one run that uses them.
        probes: Some of its episodes. None if they are all our code, or do not repeat themselves.
        values: The variables of all its modules, for a worker whose probes differ.
        search_values: Those of the modules of its algorithm, scorer, map and descriptor. No probe
            shows what a search reads, so a worker always takes these.
        processor: The kind that played the probes.
    """

    settings: RunSettings
    probes: Probes | None
    values: ModuleValues
    search_values: ModuleValues
    processor: str

    @classmethod
    def of(cls, settings: RunSettings, *, is_local: bool) -> Self:
        """Make the check, in the calling process. A cluster's tasks are sent no variables."""
        probes = None
        if is_local or not settings.ignore_changes:
            with contextlib.suppress(Exception, SystemExit):  # The job will fail, and log it.
                probes = verification.probes_for(settings)
        searching = [e for e in settings.entries if e.kind in ("algorithm", *VARIANT_PARTS)]
        marks = provenance.code_marks(settings), fingerprint(e.load() for e in searching)
        values, search_values = (ModuleValues.of(each if is_local else ()) for each in marks)
        return cls(settings, probes, values, search_values, provenance.processor())

    def difference(self) -> str | None:
        """Bring this worker into line if need be. Returns what still differs, or None."""
        try:
            if self.search_values.pickled:
                new_loop(self.settings)  # So that modules first set up what the caller's have.
                _take_changed(self.search_values)
        except Exception as error:
            return f"a worker could not build the run: {describe(error)}"
        difference = self._difference_in_play()
        if difference and _take_changed(self.values):
            difference = self._difference_in_play()
        return difference

    def _difference_in_play(self) -> str | None:
        if self.probes is None:
            return None
        try:
            played = verification.played_here(self.probes, self.settings)
            difference = self.probes.difference(played, "here", "in a worker")
        except Exception as error:
            difference = f"a worker raised {describe(error).rstrip('.')}"
        if difference and provenance.processor() != self.processor:
            difference += f", whose processor is {provenance.processor()} and not {self.processor}"
        label = self.settings.env.label
        return difference and f"env {label} plays otherwise in a worker: {difference}"


def _take_changed(values: ModuleValues) -> bool:
    """Set those of the caller's variables that differ in this process. Returns True if any did."""
    present = ModuleValues.of({module for module, _, _ in values.pickled}).pickled
    changed = {place: new for place, new in values.pickled.items() if present.get(place) != new}
    dataclasses.replace(values, pickled=changed)()
    return bool(changed)
