"""Registers the studies that ship with stepstones. Their protocols are in `conf/study`."""

from stepstones.contracts import Registrar
from stepstones.studies.breytenbach import as_coded

_STUDIES = {
    "maze_deception": "lehman_stanley.protocol:MazeDeception",
    "maze_transfer": "velez_clune.protocol:MazeTransfer",
    "maze_generalisation": "velez_clune.protocol:MazeGeneralisation",
    "keepaway": "breytenbach.protocol:Keepaway",
    "keepaway_select": "breytenbach.protocol:KeepawaySelect",
    "keepaway_transfer": "breytenbach.larger_teams:KeepawayTransfer",
    "keepaway_as_coded": "breytenbach.as_coded.protocol:KeepawayAsCoded",
    "keepaway_variants": "breytenbach.future_work:KeepawayVariants",
    "robocup": "taylor_whiteson_stone.protocol:RoboCup",
    "league": "league.protocol:League",
}


def register(registrar: Registrar) -> None:
    as_coded.register(registrar)
    for name, place in _STUDIES.items():
        registrar.study(name, f"stepstones.studies.{place}")
