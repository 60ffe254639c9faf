"""Where a generation's time goes.

Networks run inside the simulation's loop. To part the two, the same episodes are played again by a
controller that only repeats recorded actions, and that time counts as the simulation's.
"""

import functools
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.timing import evolved, header, row, seconds, settings_for, spread
from stepstones.compiled import Controller, address_of
from stepstones.runs.folder import RunFolder
from stepstones.runs.preparation import new_loop
from stepstones.search.evaluators.local import local_evaluator
from stepstones.search.loop import Loop
from stepstones.search.seeds import episode_seeds

PARTS = ("simulation", "networks", "breeding", "speciation", "archives", "writing", "other")


def _repeat_actions(code: Any, numbers: Any, memory: Any, observation: Any, output: Any) -> None:
    for action in range(3):
        output[action] = action == code[int(memory[0])]
    memory[0] += 1


def _stand_still(code: Any, numbers: Any, memory: Any, observation: Any, output: Any) -> None:
    for index in range(2 * 16):
        output[index] = 0


def _maze_alone(search: Loop) -> Callable[[], object]:
    """Return work that plays the maze with no networks. Any actions cost the same there."""
    starts = np.zeros((-(-len(search.latest) // 16), 2), np.int64)
    nothing = np.zeros(1, np.int32), np.zeros(1, np.float32)
    controller = Controller(address_of(_stand_still), *nothing, starts, 1)
    env = search.settings.env.make_vector(1)
    return lambda: env.play(controller, np.zeros(1, np.int64))


def _keepaway_alone(search: Loop) -> Callable[[], object]:
    """Return work that replays the last generation's episodes, with no network or view."""
    settings, genomes = search.settings, search.latest.genomes
    seeds = episode_seeds(settings.seed, "search", settings.episodes, search.generation - 1)
    policy, chosen = search.algorithm.policy(genomes), defaultdict(list)
    act = policy.act

    def recording(observations: Any, slots: Any) -> Any:
        outputs = act(observations, slots)
        for slot, action in zip(slots.tolist(), outputs.argmax(axis=1).tolist(), strict=True):
            chosen[slot].append(action)
        return outputs

    policy.act, stepped = recording, local_evaluator(settings.env, search.task)
    stepped._runner.vector(1).controller_width = None
    cycles = stepped.play_policy(policy, len(genomes), seeds, "benchmark").ticks.sum()

    env = settings.env.model_copy(update={"observation": "features"}).make_vector(1)
    plays = []
    for episode in range(len(seeds)):
        lists = [chosen[slot] for slot in range(episode, len(chosen), len(seeds))]
        starts = np.array([[start, 0] for start in np.cumsum([0, *map(len, lists[:-1])])])
        code, numbers = np.concatenate(lists, dtype=np.int32), np.zeros(1, np.float32)
        controller = Controller(address_of(_repeat_actions), code, numbers, starts, 1)
        plays.append((controller, seeds[episode : episode + 1]))

    def alone() -> int:
        return sum(env.play(*play).ticks.sum() for play in plays)

    assert alone() == cycles
    return alone


def _clocked(spent: Counter, part: str, owner: Any, *methods: str) -> None:
    def timed(method: Any, *arguments: Any) -> Any:
        start = time.perf_counter()
        result = method(*arguments)
        spent[part] += time.perf_counter() - start
        return result

    for name in methods:
        setattr(owner, name, functools.partial(timed, getattr(owner, name)))


def _measure(start: Loop, settings: Any, alone_for: Any, samples: int) -> dict[str, float]:
    """Return the mean seconds in each part of the generations that follow `start`."""
    search, spent = new_loop(settings), Counter()
    search.restore(start.state())
    search.step()
    _clocked(spent, "breeding", search.algorithm, "ask")
    _clocked(spent, "speciation", search.algorithm, "tell")
    _clocked(spent, "networks", search.evaluator, "evaluate")
    _clocked(spent, "archives", search.scorer, "score")
    _clocked(spent, "archives", search.map, "add", "sample", "statistics")
    total = 0.0
    for _ in range(samples):
        total += seconds(search.step)
        alone = alone_for(search)
        alone()
        spent["simulation"] += seconds(alone)
    spent["networks"] -= spent["simulation"]
    spent["other"] = total - spent.total()
    with tempfile.TemporaryDirectory() as output:
        folder = RunFolder(settings.model_copy(update={"output": output}))
        folder.path.mkdir(parents=True)
        checkpoint = seconds(lambda: folder.write_checkpoint({"search": search.state()}))
    spent["writing"] = total * checkpoint / settings.checkpoint_seconds
    return {part: spent[part] / samples for part in PARTS}


def table(repeats: int) -> Iterator[str]:
    maze = {"env": "maze_hard", "variant": "ns"}
    keepaway = {"env": "keepaway_3v2", "algorithm": "hyperneat", "variant": "me_ons"}
    # Short episodes reach a late generation's genomes sooner; the measured ones are of full length.
    short = {"episodes": 1, "env.max_seconds": 20}
    cases = [
        ("Maze `ns`", 100, maze, {}, _maze_alone, 50),
        ("Maze `ns`", 2000, maze, {}, _maze_alone, 50),
        ("HyperNEAT `me_ons`", 10, keepaway, {}, _keepaway_alone, 2),
        ("HyperNEAT `me_ons`", 270, keepaway, short, _keepaway_alone, 2),
    ]
    yield header("Run", "Generation", "Genes", "ms", *PARTS, "Whole over simulation")
    for name, generation, chosen, sooner, alone_for, samples in cases:
        start, settings = evolved(generation, **chosen | sooner), settings_for(**chosen)
        found = [_measure(start, settings, alone_for, samples) for _ in range(repeats)]
        totals = [sum(parts.values()) for parts in found]
        yield row(
            name,
            generation,
            round(start.history[-1]["genome_size"]),
            spread([1000 * total for total in totals]),
            *(f"{sum(parts[part] for parts in found) / sum(totals):.1%}" for part in PARTS),
            spread([sum(parts.values()) / parts["simulation"] for parts in found]),
        )
