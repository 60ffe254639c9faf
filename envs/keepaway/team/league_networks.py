"""Evaluates the networks of the two teams that a league evolved, in plain NumPy.

`league.json` holds each team's networks, from a champion of `cma_es_shared`. The command
`scripts/experiments/team_baselines.py ship` writes it, and `docs/studies/league.md` describes the
league.
"""

import functools
import json
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIZES = (3, 2)  # The numbers of keepers and takers that the networks were evolved for.


@functools.cache
def _stored() -> Any:
    return json.loads(files(__package__).joinpath("league.json").read_text("utf-8"))


def best_actions(team: str, observations: NDArray[Any], allowed: range) -> NDArray[np.int64]:
    """Return the best-scoring of the `allowed` actions, for each row of (rows, entries).

    Each kind of action, such as a pass or a run, has one network. It scores an action from that
    action's own features, as a linear function of them plus a weighted sum of tanh nodes. Holding
    scores 0.
    """
    stored = _stored()[team]
    scores = np.zeros((len(observations), len(stored["actions"])))
    for kind, (first, last) in stored["networks"].items():
        actions = {i: inputs for i, (each, inputs) in enumerate(stored["actions"]) if each == kind}
        if min(actions) not in allowed:
            continue
        features = (observations[:, list(actions.values())] - stored["centre"]) * stored["scale"]
        weights = np.transpose(first)
        sums = features @ weights[:-1] + weights[-1]
        scores[:, list(actions)] = sums[..., 0] + np.tanh(sums[..., 1:]) @ last
    return np.asarray(scores[:, allowed].argmax(axis=1) + allowed.start)
