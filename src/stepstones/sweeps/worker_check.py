"""Checks that a worker process behaves like the calling process, before it starts a job.

A worker imports the user's modules afresh. It therefore lacks any values that a script has set in
them, and it sees edits that the calling process has not reloaded. Replaying probes shows whether
that changes any episode.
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
    """Return a key that is equal for runs that can share a check, or None if a run needs none."""
    named = (entry for entry in settings.entries if entry.kind != "callback")
    foreign = [entry for entry in named if entry.target and entry.package != OURS]
    if not foreign and not provenance.plays_foreign_code(settings):
        return None
    parts = tuple((entry.kind, entry.name, id(entry.target)) for entry in foreign)
    return settings.env.model_dump_json(), settings.algorithm.name, parts


@dataclasses.dataclass(frozen=True)
class WorkerCheck:
    """A record of how the calling process plays one environment, for a worker to compare with.

    Attributes:
        settings: The settings of one run on that environment.
        probes: A few of its episodes. None if they use only built-in code, or are not repeatable.
        values: The variables of all the user's modules, which a worker adopts if its probes differ.
        search_values: The variables of the modules that define the algorithm, scorer, map and
            descriptor. Probes do not exercise the search, so a worker always adopts these.
        processor: The model of the processor that played the probes.
    """

    settings: RunSettings
    probes: Probes | None
    values: ModuleValues
    search_values: ModuleValues
    processor: str

    @classmethod
    def of(cls, settings: RunSettings, *, is_local: bool) -> Self:
        """Return the check for a run. Call this in the calling process.

        Unless `is_local`, it holds no variables, since a cluster's tasks are not sent any.
        """
        probes = None
        if is_local or not settings.ignore_changes:
            with contextlib.suppress(Exception, SystemExit):  # The job will fail, and log it.
                probes = verification.probes_for(settings)
        searching = [e for e in settings.entries if e.kind in ("algorithm", *VARIANT_PARTS)]
        fingerprints = provenance.code_digests(settings), fingerprint(e.load() for e in searching)
        values, search_values = (ModuleValues.of(each if is_local else ()) for each in fingerprints)
        return cls(settings, probes, values, search_values, provenance.processor())

    def difference(self) -> str | None:
        """Adopt the caller's variables if needed. Return what still differs, or None."""
        try:
            if self.search_values.pickled:
                new_loop(self.settings)  # Let the modules initialise as they did in the caller.
                _adopt_changed(self.search_values)
        except Exception as error:
            return f"a worker could not build the run: {describe(error)}"
        difference = self._difference_in_play()
        if difference and _adopt_changed(self.values):
            difference = self._difference_in_play()
        return difference

    def _difference_in_play(self) -> str | None:
        """Replay the probes in this worker, and describe a result that differs, or return None."""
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


def _adopt_changed(values: ModuleValues) -> bool:
    """Assign the caller's variables that differ in this process, and return True if any did."""
    present = ModuleValues.of({module for module, _, _ in values.pickled}).pickled
    changed = {place: new for place, new in values.pickled.items() if present.get(place) != new}
    dataclasses.replace(values, pickled=changed)()
    return bool(changed)
