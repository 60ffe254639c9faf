"""The exact distribution of a rank sum over all ways to split tied values in two."""

import functools

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

MAX_ADDITIONS = 100_000_000  # Enough for 50 runs a side, or far more if most are tied.


def doubled_ranks(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Twice the mid-rank, a whole number, of each distinct value, from how often each occurs."""
    return 2 * np.cumsum(counts) - counts + 1


@functools.lru_cache(maxsize=64)
def distribution(counts: tuple[int, ...], drawn: int) -> tuple[int, NDArray[np.float64]] | None:
    """The chance of each doubled rank sum of `drawn` values taken at random.

    Args:
        counts: How often each distinct value occurs, from the lowest.
        drawn: The size of one sample.

    Returns:
        The least sum, and the chances of it and of each next whole number. None if counting
        would take over `MAX_ADDITIONS`.
    """
    # Ranks count from that of the commonest value, whose runs then add nothing to a sum.
    ranks, commonest = doubled_ranks(np.array(counts)), int(np.argmax(counts))
    offsets = np.repeat(ranks - ranks[commonest], counts)
    offsets = offsets[offsets != 0]
    most = min(drawn, len(offsets))
    below, above = -offsets[:most].clip(max=0).sum(), offsets[::-1][:most].clip(min=0).sum()
    width = int(below + above + 1)
    if len(offsets) * most * width > MAX_ADDITIONS:
        return None
    ways = np.zeros((most + 1, width))  # By how many of the other values are drawn, and their sum.
    ways[0, below] = 1
    for offset in offsets:
        up, down = max(offset, 0), max(-offset, 0)
        ways[1:, up : width - down] += ways[:-1, down : width - up]
    chances = hypergeom.pmf(np.arange(most + 1), sum(counts), len(offsets), drawn)
    return int(drawn * ranks[commonest] - below), (chances / ways.sum(axis=1)) @ ways
