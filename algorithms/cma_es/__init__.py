"""CMA-ES (Hansen 2016), OpenAI-ES and CMA-MAE (Fontaine & Nikolaidis 2023), on pyribs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from stepstones.algorithms.weights import LayerSettings
from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share, optional, preset_values

_LEARNING_RATE = 0.05
_ANNEALED = {"map": {name: {"learning_rate": 0.01} for name in ("grid", "cvt")}}


class StrategySettings(PartSettings):
    """The settings that `cma_es` and `cma_es_shared` have in common."""

    sigma: float = Field(default=0.5, gt=0, le=1000)
    """The step size with which a strategy starts or restarts."""
    emitters: int | None = Field(default=None, ge=1, le=1000)
    """How many strategies share the population. By default 1, or one per 50 genomes in CMA-MAE."""
    strategy: Literal["full", "separable", "openai"] = optional("full")
    """CMA-ES with a `full` covariance or a diagonal one (`separable`), or OpenAI-ES (`openai`)."""
    learning_rate: float = optional(_LEARNING_RATE, gt=0, le=1000)
    """The learning rate of the Adam optimiser in OpenAI-ES."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.learning_rate != _LEARNING_RATE and self.strategy != "openai":
            raise ValueError("learning_rate has no effect unless strategy is openai")
        return self


class CmaSettings(StrategySettings, LayerSettings):
    """The settings of `algorithm=cma_es`."""


class SharedSettings(StrategySettings):
    """The settings of `algorithm=cma_es_shared`."""

    strategy: Literal["full", "separable", "openai"] = "separable"
    """CMA-ES with a `full` covariance or a diagonal one (`separable`), or OpenAI-ES (`openai`)."""
    hidden: int = Field(default=8, ge=0, le=50)
    """The number of hidden nodes in the network for each kind of action."""
    averaging: Share = 0.3
    """The latest share of generations over which the mean is averaged, to propose a champion."""


def register(registrar: Registrar) -> None:
    registrar.algorithm("cma_es", f"{__name__}.algorithm:CmaEs", CmaSettings, presets=_ANNEALED)
    registrar.algorithm(
        "cma_es_shared",
        f"{__name__}.algorithm:SharedCmaEs",
        SharedSettings,
        presets=_ANNEALED | preset_values("cma_es_shared"),
    )
