"""The measures of the thesis's code, computed from ours."""

import numpy as np

from stepstones.contracts import Batch, Context, Floats

_NAMES = ("ball_touches", "dispersion", "ball_distance")
# The code adds one keeper's distances to the other two, and divides by three. Our dispersion is the
# mean distance between two keepers, so the code's is about two thirds of it.
_SCALES = np.array([1, 2 / 3, 1])


def require_keepaway(context: Context, part: str) -> None:
    """Raise a ValueError if the task lacks Keep-away's measures, or the run has a descriptor."""
    if missing := [name for name in _NAMES if name not in context.task.measures]:
        raise ValueError(
            f"{part} needs Keep-away's measures, and this env lacks {', '.join(missing)}. Use "
            "env=keepaway_3v2"
        )
    if context.descriptor is not None:
        raise ValueError(f"{part} has its own measures, so it takes no variant.descriptor")


def coded_measures(batch: Batch, names: tuple[str, ...]) -> Floats:
    """Return (genomes, 3): the code's pass counter, its dispersion and the ball's distance.

    The counter also counts holds, as `ball_touches` does. Distances are in metres. `names` are
    the columns of `batch.measures`.
    """
    return np.asarray(batch.measures[:, [names.index(name) for name in _NAMES]] * _SCALES)
