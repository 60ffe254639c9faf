"""How a generation's episodes are spent: cut short by `cutoff`, and dealt out by `racing`."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Batch, Encoding, Evaluator, Floats
from stepstones.errors import UserError

# A race's heats: the share of the episodes played by its end, and of the genomes that run in it.
_HEATS = ((0.2, 1.0), (0.4, 1 / 3), (1.0, 1 / 9))


class Trials:
    """Evaluates a search's genomes. Held-out tests go to the evaluator itself."""

    def __init__(self, settings: RunSettings, evaluator: Evaluator) -> None:
        self._settings, self._evaluator, self._player = settings, evaluator, evaluator
        if settings.racing and not (evaluator.task.noisy and settings.episodes > 1):
            raise UserError("racing=true needs a noisy task, and episodes of 2 or more")
        if settings.cutoff is not None:
            self._player = evaluator.for_env(settings.env.shortened(settings.cutoff))

    def evaluate(
        self,
        encoding: Encoding[Any],
        genomes: Sequence[Any],
        seeds: NDArray[np.int64],
        first_id: int,
    ) -> Batch:
        """As `Evaluator.evaluate`. In a race, each genome has the means of its own episodes."""
        if not (self._settings.racing or self._settings.cutoff):
            return self._evaluator.evaluate(encoding, genomes, seeds, first_id)
        heats = _HEATS if self._settings.racing else ((1.0, 1.0),)
        stops = [0, *(math.ceil(share * len(seeds)) for share, _ in heats)]
        running, sums = (
            np.arange(len(genomes)),
            np.zeros((len(genomes), 4 + len(self._evaluator.task.measures))),
        )
        for (start, stop), (_, share) in zip(itertools.pairwise(stops), heats, strict=True):
            leading = np.argsort(-self._objectives(sums[running]), kind="stable")
            running = np.sort(running[leading[: math.ceil(share * len(genomes))]])
            if start < stop:
                sums[running] += self._sums(
                    encoding, [genomes[i] for i in running.tolist()], seeds[start:stop]
                )
        means = sums / sums[:, :1]
        return Batch(
            list(genomes),
            first_id + np.arange(len(genomes)),
            self._objectives(sums),
            means[:, 3].copy(),
            means[:, 4:].copy(),
            self._evaluator.task.behaviours(means[:, 4:]),
        )

    def _sums(
        self, encoding: Encoding[Any], genomes: list[Any], seeds: NDArray[np.int64]
    ) -> Floats:
        """Per genome: its episodes, those not cut short, and its returns, successes, measures."""
        played = self._player.play(encoding, genomes, seeds)
        batch = self._evaluator.batch_of(genomes, played)
        whole = (played.ticks < (self._settings.cutoff or math.inf)).sum(axis=1)
        means = np.column_stack([batch.objectives, batch.successes, batch.measures])
        return np.column_stack([np.full(len(genomes), len(seeds)), whole, means * len(seeds)])

    def _objectives(self, sums: Floats) -> Floats:
        """The return per episode that ended by itself.

        With no cutoff that is the mean. With one, it is the most likely mean of whole episodes, if
        the risk of ending is the same at all times.
        """
        floor = self._evaluator.task.floor
        return np.asarray(np.clip(sums[:, 2] / np.maximum(sums[:, 1], 1), floor, None))
