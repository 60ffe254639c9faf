"""The callback `tensorboard`, which logs each generation for `tensorboard --logdir OUTPUT`."""

from typing import Any

from stepstones.contracts import Registrar
from stepstones.errors import UserError


class TensorBoard:
    """A callback that writes each column of `generations.csv` to the run's `tensorboard/` folder.

    The x axis is the number of evaluations.
    """

    def __init__(self) -> None:
        try:
            from tensorboard.summary import Writer
        except ImportError:
            raise UserError(
                "callbacks=[tensorboard] needs the extra of that name: pip install tensorboard"
            ) from None
        self._writer_type = Writer
        self._writer: Any = None
        self._history: list[dict[str, float]] = []
        self._last_row, self._written = 0, {"evaluations"}  # That row's columns already written.

    def __call__(self, search: Any) -> None:
        if self._writer is None:
            # A resumed run repeats the generations after its checkpoint, so rewrite everything.
            folder = search.subfolder("tensorboard")
            for earlier in folder.glob("events.out.tfevents.*"):
                earlier.unlink()
            self._writer = self._writer_type(str(folder))
        self._history = search.history
        self._write_new_values()

    def close(self) -> None:
        if self._writer is not None:
            self._write_new_values()
            self._writer.close()

    def _write_new_values(self) -> None:
        """Write the values that are not written yet.

        The last row is checked again next time, since a later callback may add columns to it.
        """
        for row in self._history[self._last_row :]:
            for name in (name for name in row if name not in self._written):
                self._writer.add_scalar(name, row[name], step=row["evaluations"])
            self._written = set(row) if row is self._history[-1] else {"evaluations"}
        self._last_row = len(self._history) - 1


def register(registrar: Registrar) -> None:
    registrar.callback("tensorboard", TensorBoard)
