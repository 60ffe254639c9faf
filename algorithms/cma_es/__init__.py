"""CMA-ES (Hansen 2016), OpenAI-ES and CMA-MAE (Fontaine & Nikolaidis 2023), on pyribs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from stepstones.algorithms.weights import LayerSettings
from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share, optional, preset_values

_LEARNING_RATE = 0.05
_ANNEALED = {"map": {name: {"learning_rate": 0.01} for name in ("grid", "cvt")}}


class StrategySettings(PartSettings):
    sigma: float = Field(default=0.5, gt=0, le=1000)
    """The step size at a start or restart."""
    emitters: int | None = Field(default=None, ge=1, le=1000)
    """Strategies that share the population. By default 1, or for CMA-MAE one per 50 genomes."""
    strategy: Literal["full", "separable", "openai"] = optional("full")
    """CMA-ES with a full covariance, or with only its diagonal; or OpenAI-ES."""
    learning_rate: float = optional(_LEARNING_RATE, gt=0, le=1000)
    """For OpenAI-ES, the step size of Adam."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.learning_rate != _LEARNING_RATE and self.strategy != "openai":
            raise ValueError("learning_rate has no effect unless strategy is openai")
        return self


class CmaSettings(StrategySettings, LayerSettings):
    """`algorithm=cma_es`."""


class SharedSettings(StrategySettings):
    """`algorithm=cma_es_shared`."""

    strategy: Literal["full", "separable", "openai"] = "separable"
    """CMA-ES with a full covariance, or with only its diagonal; or OpenAI-ES."""
    hidden: int = Field(default=8, ge=0, le=50)
    """Hidden nodes in the network for each kind of action."""
    averaging: Share = 0.3
    """About what share of the generations so far, the latest, the recommended genome averages."""


def register(registrar: Registrar) -> None:
    registrar.algorithm("cma_es", f"{__name__}.algorithm:CmaEs", CmaSettings, presets=_ANNEALED)
    registrar.algorithm(
        "cma_es_shared",
        f"{__name__}.algorithm:SharedCmaEs",
        SharedSettings,
        presets=_ANNEALED | preset_values("cma_es_shared"),
    )
