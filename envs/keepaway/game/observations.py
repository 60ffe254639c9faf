"""Writes a keeper's observation into a flat float32 buffer."""

import math

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.world.constants import (
    GRID_CELLS,
    GRID_SIDE,
    LONGEST_DISTANCE,
    OBSERVER_VALUE,
    TAKER_VALUE,
    TEAMMATE_VALUE,
)
from stepstones.envs.keepaway.world.geometry import clipped, length, scaled
from stepstones.envs.keepaway.world.measures import opening
from stepstones.envs.keepaway.world.nearness import nearest_taker, rank_players
from stepstones.envs.keepaway.world.state import Game, Scene, scene_of

Buffer = NDArray[np.float32]

_GRID_EDGE = GRID_SIDE // 2


@inlined
def _write_features(scene: Scene, observer: int, features: Buffer) -> None:
    """Write the state variables of Stone, Sutton and Kuhlmann (2005), in our order and scaling.

    Distances are in field sides and angles in units of 180°. `rank_players` must have been called.
    """
    marking_start = 2 * scene.players - 1
    openings_start = marking_start + scene.keepers - 1
    for rank in range(scene.players):
        index = scene.ranking[rank]
        position = scene.bodies[index].position
        features[rank] = length(position)
        if rank > 0:
            features[scene.players + rank - 1] = scene.ranked_distances[rank]
        if 0 < rank < scene.keepers:
            marker = scene.bodies[nearest_taker(scene, position)]
            features[marking_start + rank - 1] = length(marker.position - position)
            features[openings_start + rank - 1] = opening(scene, observer, index) / math.pi
    for distance in range(openings_start):
        features[distance] = min(features[distance] / (2.0 * scene.half_side), LONGEST_DISTANCE)


@inlined
def _cells_spanning(first: float, second: float) -> tuple[int, int]:
    """Return the start and stop of the cells on one axis that a line between two points covers.

    `first` and `second` are the points' coordinates, in cells from the centre of the grid.
    """
    low, high = int(min(first, second)) - 1, int(max(first, second)) + 1
    return max(low + _GRID_EDGE, 0), min(high + _GRID_EDGE, GRID_SIDE)


@inlined
def _draw_path(grid: Buffer, start: complex, end: complex, sign: float) -> None:
    """Add sign / (1 + length) to each cell whose centre is within half a cell of a line.

    The line runs from `start` to `end`, which are in cells from the centre of the grid.
    """
    distance = length(end - start)
    if distance == 0.0:
        return
    # Walking along the line's longer axis leaves two cells to test at each step.
    long_stride, short_stride = GRID_SIDE, 1
    if abs((end - start).imag) > abs((end - start).real):
        start, end = complex(start.imag, start.real), complex(end.imag, end.real)
        long_stride, short_stride = 1, GRID_SIDE
    slope = (end - start).imag / (end - start).real
    half_width = 0.5 * distance / abs((end - start).real)
    value = np.float32(sign / (1.0 + distance))
    long_start, long_stop = _cells_spanning(start.real, end.real)
    short_start, short_stop = _cells_spanning(start.imag, end.imag)
    for step in range(long_start, long_stop):
        crossing = start.imag + slope * (step - _GRID_EDGE + 0.5 - start.real) + _GRID_EDGE - 0.5
        below = math.floor(crossing)
        for cell in range(below, below + 2):
            if short_start <= cell < short_stop and abs(cell - crossing) < half_width:
                grid[step * long_stride + cell * short_stride] += value


@inlined
def _write_birds_eye_view(scene: Scene, observer: int, view: Buffer) -> None:
    """Write the thesis's form of Verbancsics and Stanley's (2010) grid, then the keepers' cells."""
    for cell in range(GRID_CELLS):
        view[cell] = 0.0
    cells_per_metre = _GRID_EDGE / scene.half_side
    origin = scaled(scene.bodies[observer].position, cells_per_metre)
    for rank in range(scene.players):
        point = scaled(scene.bodies[scene.ranking[rank]].position, cells_per_metre)
        i = int(clipped(point.real + _GRID_EDGE, 0.0, GRID_SIDE - 1.0))
        j = int(clipped(point.imag + _GRID_EDGE, 0.0, GRID_SIDE - 1.0))
        value = TAKER_VALUE
        if rank < scene.keepers:
            value = TEAMMATE_VALUE if rank > 0 else OBSERVER_VALUE
            view[GRID_CELLS + 2 * rank] = i
            view[GRID_CELLS + 2 * rank + 1] = j
        if max(abs(point.real), abs(point.imag)) < _GRID_EDGE:
            view[i * GRID_SIDE + j] += value
        _draw_path(view, origin, point, math.copysign(1.0, value))


@varying
def first_keeper(game: Game, observer: int) -> int:
    """Return the keeper that the features of `observer` are measured from: here, `observer`."""
    return observer


@helper
def observe(game: Game, observer: int, observation: Buffer) -> None:
    """Write the observation of keeper `observer`, from what it knows, as if it had the ball."""
    scene = scene_of(game, observer)
    first = observer if game.birds_eye else first_keeper(game, observer)
    rank_players(scene, first)
    if game.birds_eye:
        _write_birds_eye_view(scene, first, observation)
    else:
        _write_features(scene, first, observation)
