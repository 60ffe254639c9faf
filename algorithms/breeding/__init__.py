"""NEAT's genomes, species and reproduction, which `neat` and `hyperneat` share. It is no plugin.

Start with `algorithm`. It calls `reproduction` and `species`, which breed and group the classes of
`genome` by the compiled `operators`.
"""

from typing import Literal

from pydantic import Field

from stepstones.contracts.settings import PartSettings, Share


class BreedingSettings(PartSettings):
    """How genomes start, vary and are selected. What is said of weights holds for biases too."""

    hidden: int = Field(default=0, ge=0, le=1000)
    """Hidden nodes at the start."""
    direct_links: bool = True
    """Start with links from inputs to outputs, even when there are hidden nodes."""
    initial_weight: float = Field(default=1.0, ge=0, le=1000)
    """New weights are uniform within ± this."""
    weight_limit: float = Field(default=5.0, gt=0, le=1000)
    """Weights stay within ± this."""
    mutate_rate: Share = 0.6
    """The chance that a weight is perturbed."""
    mutate_power: float = Field(default=0.5, ge=0, le=1000)
    """The standard deviation of that perturbation."""
    replace_rate: Share = 0.02
    """The chance that a weight is drawn anew."""
    add_link: Share = 0.1
    """The chance that a child tries to gain a link."""
    add_node: Share = 0.03
    """The chance that a child splits a link with a node."""
    delete_link: Share = 0.0
    """The chance that a child loses a link."""
    delete_node: Share = 0.0
    """The chance that a child loses a hidden node."""
    toggle_rate: Share = 0.01
    """The chance that a link is enabled or disabled afresh, at even odds."""
    parents: float = Field(default=0.2, gt=0, le=1)
    """The best share of a species, which may breed."""
    species: int = Field(default=10, ge=1, le=1000)
    """The most species that breed. The threshold adapts to make this many."""
    species_size: int | None = Field(default=None, ge=2)
    """The most offspring of a species. It yields if too few species could fill the population."""
    threshold: float | None = Field(default=None, gt=0)
    """The compatibility threshold to start from. By default it is found by search."""
    disjoint_coefficient: float = Field(default=1.0, ge=0)
    """The weight of unmatched genes in the distance between genomes."""
    weight_coefficient: float = Field(default=0.5, ge=0)
    """The weight of differences in matching genes."""
    max_stagnation: int | None = Field(default=None, ge=1)
    """Generations without a better score that end a species. Unsound with novelty."""
    classes: Literal["compiled", "stock"] = "compiled"
    """Our compiled genome and species set, or neat-python's own."""
