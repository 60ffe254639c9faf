"""Finds signs that a run's numbers would mislead, and words a warning for each."""

from collections.abc import Iterator

import numpy as np

from stepstones.search.front import Front
from stepstones.search.loop import Loop
from stepstones.search.seeds import episode_seeds


def cautions_on_env(loop: Loop, *, probes_repeat: bool) -> Iterator[str]:
    """Replay the best genome of the first generation, and yield a warning for each fault found.

    The faults are two results for one seed, noise despite `noisy=false`, and a team game in which
    all genomes score the same. `probes_repeat` is False if the run's probes already showed the
    first of these.
    """
    env, task, batch = loop.settings.env, loop.task, loop.latest
    seeds = episode_seeds(loop.settings.seed, "search", 2)
    best = [batch.genomes[batch.objectives.argmax()]]
    played = loop.evaluator.play(loop.algorithm, best, seeds[[0, 0] if task.noisy else [0, 0, 1]])
    first, *others = np.column_stack([played.returns[0], *(m[0] for m in played.measures.values())])
    if not (probes_repeat and np.array_equal(first, others[0])):
        yield (
            f"env {env.label} gave two results for one seed, so this run cannot be repeated or "
            "resumed exactly. Have it draw only from the seed that it is given, as by "
            "super().reset(seed=seed) and self.np_random. If its instances share a state, set "
            "env.instances=1"
        )
    elif not np.array_equal(first, others[-1]):
        yield (
            f"env {env.label} has noisy=false, but two seeds gave two results. Its scores will be "
            "one lucky episode's"
        )
    if task.agents > 1 and np.ptp(batch.objectives) < 1e-9:
        yield (
            f"every genome scored {batch.objectives[0]:g} in env {env.label}. Its agents share one "
            "policy and the objective is their mean return, so in a zero-sum game nothing can be "
            "learnt"
        )


def cautions_on_front(loop: Loop, front: Front) -> Iterator[str]:
    """Yield a warning if no genome of a finished run's front beats the reference."""
    if front.hypervolume() == 0:
        objectives = front.objectives
        bests = zip(objectives.names, front.points.max(axis=0) * objectives.signs, strict=True)
        yield (
            f"no genome beats reference={list(loop.settings.reference or ())} in every objective, "
            "so the hypervolume is 0. The reference is the worst point, in each quantity's own "
            f"sign. The best found are {', '.join(f'{name} {best:g}' for name, best in bests)}"
        )


def cautions_on_map(loop: Loop) -> Iterator[str]:
    """Yield a warning if some objectives lie below the offset from which the QD-score counts."""
    if loop.map is not None and loop.latest.objectives.min() < loop.task.qd_offset:
        can_set_floor = "floor" in type(loop.settings.env).model_fields
        yield (
            f"some objectives lie below {loop.task.qd_offset:g}, from which qd_score counts, and "
            "add nothing to it"
            + (". Set env.floor to the lowest possible objective" if can_set_floor else "")
        )
