"""Finds and ranks the nearest players. In a tie, the player with the lowest index comes first."""

import math

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.world.geometry import length, squared
from stepstones.envs.keepaway.world.state import Scene, ball_of


@inlined
def _nearest(scene: Scene, point: complex, start: int, stop: int) -> int:
    """Return the index, from `start` up to `stop`, of the player nearest to `point`."""
    found, least = start, math.inf
    for index in range(start, stop):
        distance = squared(scene.bodies[index].position - point)
        if distance < least:
            found, least = index, distance
    return found


@helper
def nearest_keeper(scene: Scene, point: complex) -> int:
    return _nearest(scene, point, 0, scene.keepers)


@helper
def nearest_taker(scene: Scene, point: complex) -> int:
    return _nearest(scene, point, scene.keepers, scene.players)


@inlined
def nearest_opponent(scene: Scene, index: int, point: complex) -> int:
    """Return the index of the opponent of player `index` who is nearest to `point`."""
    return nearest_taker(scene, point) if index < scene.keepers else nearest_keeper(scene, point)


@inlined
def takers_nearer(scene: Scene, index: int) -> int:
    """Return how many takers are nearer to the ball than the taker `index`."""
    ball = ball_of(scene).position
    gap = squared(scene.bodies[index].position - ball)
    count = 0
    for other in range(scene.keepers, scene.players):
        distance = squared(scene.bodies[other].position - ball)
        if distance < gap or (distance == gap and other < index):
            count += 1
    return count


@helper
def rank_players(scene: Scene, observer: int) -> None:
    """Fill `scene.ranking` with the keepers and then the takers, each nearest to `observer` first.

    The observer is the first of its own team. `scene.ranked_distances` gets the distances from it.
    """
    ranking, distances = scene.ranking, scene.ranked_distances
    for index in range(scene.players):
        distance = length(scene.bodies[index].position - scene.bodies[observer].position)
        team_start = 0 if index < scene.keepers else scene.keepers
        rank = index
        while rank > team_start and (index == observer or distances[rank - 1] > distance):
            ranking[rank], distances[rank] = ranking[rank - 1], distances[rank - 1]
            rank -= 1
        ranking[rank], distances[rank] = index, distance
