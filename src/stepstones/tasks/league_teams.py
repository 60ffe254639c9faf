"""The shipped `league` teams of Keep-away, as genomes that can be a search's opponent.

They are champions of `cma_es_shared`. As genomes they run in compiled episodes, like any other
champion.
"""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np

from stepstones.contracts import Task
from stepstones.envs.keepaway.team.league_networks import SIZES
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.errors import UserError
from stepstones.networks.stored import StoredGenome

_POPULATION = 100  # A stored genome needs one. It has no effect on how the genome plays.


def league_champion(game: TeamSettings, team: str, task: Task) -> StoredGenome:
    """Return the genome of the shipped keepers or takers.

    Args:
        game: The game that the team is to play.
        team: "keepers" or "takers".
        task: That team's task in the game.

    Raises:
        UserError: if the game is not 3 v 2.
    """
    if (game.keepers, game.takers) != SIZES:
        raise UserError(
            f"env.opponent=league needs env.keepers={SIZES[0]} and env.takers={SIZES[1]}: the "
            f"shipped teams do not play {game.keepers} v {game.takers}"
        )
    text = files("stepstones.envs.keepaway.team").joinpath("league.json").read_text("utf-8")
    networks = list(json.loads(text)[team]["networks"].values())
    weights = np.concatenate([np.ravel(layer) for network in networks for layer in network])
    _, output_weights = networks[0]
    algorithm = {"name": "cma_es_shared", "hidden": len(output_weights)}
    return StoredGenome(Path("league"), algorithm, _POPULATION, task, {"values": weights})
