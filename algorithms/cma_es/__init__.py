"""CMA-ES (Hansen 2016), OpenAI-ES and CMA-MAE (Fontaine & Nikolaidis 2023), on pyribs."""

from stepstones.algorithms.cma_es.settings import CmaSettings, SharedSettings
from stepstones.contracts import Registrar
from stepstones.contracts.settings import preset_values

_ANNEALED = {"map": {name: {"learning_rate": 0.01} for name in ("grid", "cvt")}}


def register(registrar: Registrar) -> None:
    registrar.algorithm("cma_es", f"{__name__}.algorithm:CmaEs", CmaSettings, presets=_ANNEALED)
    registrar.algorithm(
        "cma_es_shared",
        f"{__name__}.algorithm:SharedCmaEs",
        SharedSettings,
        presets=_ANNEALED | preset_values("cma_es_shared"),
    )
