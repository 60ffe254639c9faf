"""CMA-ES (Hansen 2016) and CMA-MAE (Fontaine & Nikolaidis 2023), on pyribs' strategies."""

from stepstones.algorithms.cma_es.settings import CmaSettings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    registrar.algorithm(
        "cma_es",
        "stepstones.algorithms.cma_es.algorithm:CmaEs",
        CmaSettings,
        presets={"map": {"grid": {"learning_rate": 0.01}}},
    )
