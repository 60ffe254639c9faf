"""Pareto fronts, crowding distances and hypervolumes, computed with the moocore library.

Every function takes `points` of shape (points, objectives), in which higher values are better. One
point *beats*, or dominates, another if it is no lower in any objective, and higher in at least one.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_EXTREME_DISTANCE = 2.0  # The crowding distance of a front's extremes. Others have at most 1.


def front_numbers(points: Floats) -> Rows:
    """Return each point's front: 0 if none beats it, 1 if only those of front 0 do, and so on."""
    import moocore

    return np.asarray(moocore.pareto_rank(points, maximise=True), np.intp)


def unbeaten(points: Floats, most: int) -> Rows:
    """Return the rows of the points that no other beats, by falling first objective.

    Of equal points, only the first is returned. If more than `most` remain, the most crowded are
    left out.
    """
    import moocore

    rows = np.flatnonzero(moocore.is_nondominated(points, maximise=True, keep_weakly=True))
    rows = rows[_distinct(points[rows])]
    while len(rows) > most:
        # Removing a point changes its neighbours' distances, so remove half the excess at a time.
        distances = _crowding_distances(points[rows], np.zeros(len(rows), np.intp))
        rows = np.delete(rows, distances.argsort(kind="stable")[: (len(rows) - most + 1) // 2])
    return rows


def crowded_scores(points: Floats) -> Floats:
    """Score points in the order of NSGA-II (Deb et al. 2002): by front, and then by crowding.

    Returns:
        (points,): the number of fronts that are worse than each point's, plus up to 0.5 for its
        crowding distance. A point that equals an earlier one has a crowding distance of 0.
    """
    fronts, distances, rows = front_numbers(points), np.zeros(len(points)), _distinct(points)
    distances[rows] = _crowding_distances(points[rows], fronts[rows])
    return np.asarray(fronts.max() - fronts + distances / (2 * _EXTREME_DISTANCE))


def hypervolume(points: Floats, reference: Floats) -> float:
    """Return the volume that the points dominate, measured from the (objectives,) `reference`."""
    import moocore

    above = points[(points > reference).all(axis=1)]
    return float(moocore.hypervolume(above, reference, maximise=True)) if len(above) else 0.0


def _distinct(points: Floats) -> Rows:
    """Return the first row of each distinct point, from the highest first objective down."""
    order = np.lexsort(-points.T[::-1])
    is_new = np.ones(len(order), bool)
    is_new[1:] = (points[order[1:]] != points[order[:-1]]).any(axis=1)
    return order[is_new]


def _crowding_distances(points: Floats, fronts: Rows) -> Floats:
    """Return each point's crowding distance within its front.

    That is the gap between its two neighbours as a share of the front's span, averaged over the
    objectives. `fronts` gives each point's front, numbered from 0 with no number skipped.
    """
    distances, is_extreme = np.zeros(len(points)), np.zeros(len(points), bool)
    sizes = np.bincount(fronts)
    lasts = sizes.cumsum() - 1
    firsts = lasts + 1 - sizes
    for values in points.T:
        order = np.lexsort((values, fronts))
        rising = values[order]
        spans = rising[lasts] - rising[firsts]
        divisors = np.where(spans > 0, spans, np.inf).repeat(sizes)
        gaps = np.zeros(len(points))
        gaps[1:-1] = rising[2:] - rising[:-2]
        gaps[firsts] = gaps[lasts] = 0
        distances[order] += gaps / divisors
        has_ends = (spans > 0) | (sizes == 1)
        is_extreme[order[firsts[has_ends]]] = is_extreme[order[lasts[has_ends]]] = True
    return np.where(is_extreme, _EXTREME_DISTANCE, distances / points.shape[1])
