"""The settings that choose how a search selects."""

from pydantic import SerializeAsAny

from stepstones.contracts.settings import PartSettings, Settings, Share, optional


class Variant(Settings):
    """The `variant` group: a scorer, a map, and where parents come from."""

    name: str
    """A label for folders and reports."""
    scorer: SerializeAsAny[PartSettings]
    """What turns results into the scores that selection uses."""
    map: SerializeAsAny[PartSettings] | None = None
    """What keeps the elites. None keeps no map."""
    map_share: Share = 0.0
    """The share of each generation that is bred from the map's elites."""
    survivors: Share = 0.0
    """The share of each species that passes on unchanged. Its best member always does."""
    descriptor: SerializeAsAny[PartSettings] | None = optional(None)
    """What turns measures into behaviours. By default each is scaled by its range."""
