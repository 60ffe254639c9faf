"""NEAT's genomes, species and reproduction, shared by the `neat` and `hyperneat` plugins.

Start reading at `algorithm`. It uses `reproduction` to breed genomes and `species` to group them.
`genome` has the genome classes, and `operators` has their compiled crossover and mutation.
"""

from typing import Literal

from pydantic import Field

from stepstones.contracts.settings import PartSettings, Share


class BreedingSettings(PartSettings):
    """The settings that NEAT and HyperNEAT share. Those for weights also apply to biases."""

    hidden: int = Field(default=0, ge=0, le=1000)
    """The number of hidden nodes in a genome of the first generation."""
    direct_links: bool = True
    """Start with links from inputs to outputs, even when there are hidden nodes."""
    initial_weight: float = Field(default=1.0, ge=0, le=1000)
    """New weights are drawn uniformly between minus and plus this value."""
    weight_limit: float = Field(default=5.0, gt=0, le=1000)
    """Weights are kept between minus and plus this value."""
    mutate_rate: Share = 0.6
    """The chance that each weight of a child is perturbed by Gaussian noise."""
    mutate_power: float = Field(default=0.5, ge=0, le=1000)
    """The standard deviation of the noise that perturbs a weight."""
    replace_rate: Share = 0.02
    """The chance that each weight of a child is replaced by a new random one."""
    add_link: Share = 0.1
    """The chance that one attempt is made to add a link to a child."""
    add_node: Share = 0.03
    """The chance that one of a child's links is split by a new node."""
    delete_link: Share = 0.0
    """The chance that a child loses a link."""
    delete_node: Share = 0.0
    """The chance that a child loses a hidden node."""
    toggle_rate: Share = 0.01
    """The chance that each link of a child is reset to enabled or disabled, with equal odds."""
    parents: float = Field(default=0.2, gt=0, le=1)
    """The share of each species, taken from the best down, that may become parents."""
    species: int = Field(default=10, ge=1, le=1000)
    """The most species that may breed. The compatibility threshold adapts to give this many."""
    species_size: int | None = Field(default=None, ge=2)
    """The most offspring of one species, unless more are needed to fill the population."""
    threshold: float | None = Field(default=None, gt=0)
    """The initial compatibility threshold. By default it is chosen to give `species` species."""
    disjoint_coefficient: float = Field(default=1.0, ge=0)
    """The weight of unmatched genes in the compatibility distance between genomes."""
    weight_coefficient: float = Field(default=0.5, ge=0)
    """The weight of differences between matching genes in the compatibility distance."""
    max_stagnation: int | None = Field(default=None, ge=1)
    """Remove a species after this many generations without a better score. Avoid with novelty."""
    classes: Literal["compiled", "stock"] = "compiled"
    """Use our `compiled` genome and species set, or neat-python's `stock` classes."""
