"""`callbacks=[tensorboard]`: each generation's figures, for `tensorboard --logdir OUTPUT`."""

from typing import Any

from stepstones.contracts import Registrar
from stepstones.errors import UserError


class TensorBoard:
    """Writes each column of `generations.csv` against evaluations, in the run's `tensorboard/`."""

    def __init__(self) -> None:
        try:
            from tensorboard.summary import Writer
        except ImportError:
            raise UserError(
                "callbacks=[tensorboard] needs the extra of that name: pip install tensorboard"
            ) from None
        self._writer_type = Writer
        self._writer: Any = None
        self._written = 0

    def __call__(self, search: Any) -> None:
        if self._writer is None:
            # A resumed run repeats what followed its checkpoint, so all is written anew.
            folder = search.subfolder("tensorboard")
            for earlier in folder.glob("events.out.tfevents.*"):
                earlier.unlink()
            self._writer = self._writer_type(str(folder))
        for row in search.history[self._written :]:
            for name, value in row.items():
                if name != "evaluations":
                    self._writer.add_scalar(name, value, step=row["evaluations"])
        self._written = search.generation

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def register(registrar: Registrar) -> None:
    registrar.callback("tensorboard", TensorBoard)
