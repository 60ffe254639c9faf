"""The networks of the two teams that a league evolved, in plain NumPy.

`league.json` has, for each team, the networks of a champion of `cma_es_shared`.
`scripts/experiments/team_baselines.py ship` writes it, and `docs/studies/league.md` has the league.
"""

import functools
import json
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIZES = (3, 2)  # The keepers and takers whose observations the networks' features refer to.


@functools.cache
def _stored() -> Any:
    return json.loads(files(__package__).joinpath("league.json").read_text("utf-8"))


def best_actions(team: str, observations: NDArray[Any], allowed: range) -> NDArray[np.int64]:
    """Return the allowed action of highest score, for each of (rows, entries) observations.

    One network scores every action of a kind from that action's features: a linear function of
    them, plus a weighted sum of tanh nodes. Holding scores 0.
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
