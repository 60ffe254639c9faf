"""`Variant`, the settings that say what a search selects for and where parents come from."""

from pydantic import SerializeAsAny

from stepstones.contracts.settings import PartSettings, Settings, Share, optional


class Variant(Settings):
    """The settings under `variant`: what a search selects for, and where parents come from.

    A part reads them as `self.context.variant`.

    Example:
        ```python
        with stepstones.start(env="maze_medium", variant="me_ns", population=20) as search:
            variant = search.settings.variant
        assert (variant.scorer.name, variant.map.name) == ("novelty", "grid")
        ```
    """

    name: str
    """The variant's name in folders and reports."""
    scorer: SerializeAsAny[PartSettings]
    """The scorer, which turns results into the scores that selection uses."""
    map: SerializeAsAny[PartSettings] | None = None
    """The map, which keeps the best genome of each kind of behaviour. Null keeps no map."""
    map_share: Share = 0.0
    """The share of each generation that is bred from the map's elites."""
    survivors: Share = 0.0
    """The share of each species that passes on unchanged. Its best member always does."""
    descriptor: SerializeAsAny[PartSettings] | None = optional(None)
    """The descriptor, which computes behaviours. By default each measure is scaled by its range."""
