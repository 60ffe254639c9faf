"""The thesis's variants as its public code of 2021 behaves, and the study `keepaway_as_coded`.

That code is older than the thesis's final runs. This module has the settings of the scorer and the
map, and imports little, since every command loads it. Each setting that takes "code" or "text"
switches one difference between the two, for the study's controls.
"""

from typing import Literal

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share

Source = Literal["code", "text"]


class CodedNoveltySettings(PartSettings):
    """`variant.scorer.name=novelty_as_coded`."""

    behaviour: Source = "code"
    """`code` compares raw hold time, dispersion and ball touches; `text`, scaled `env.measures`."""
    distance: Source = "code"
    """`code` counts differences in one direction only; `text` is the Euclidean distance."""
    neighbours: Source = "code"
    """`code` averages over the whole archive and the 15 nearest peers; `text`, the 15 nearest."""


class CodedMapSettings(PartSettings):
    """`variant.map.name=map_as_coded`."""

    grid: Source = "code"
    """`code` has cells 0.1 wide on three raw measures; `text`, 20 on each of `env.measures`."""
    owners_survive: Share = 0.0
    """If above 0, cell owners survive unchanged, up to this share of the population per species."""


def register(registrar: Registrar) -> None:
    registrar.scorer("novelty_as_coded", f"{__name__}.novelty:CodedNovelty", CodedNoveltySettings)
    registrar.map("map_as_coded", f"{__name__}.elite_map:CodedMap", CodedMapSettings)
