"""The kinds of run in `keepaway_as_coded`, by the names that its tables give them."""

from typing import Any

from stepstones.studies.breytenbach.treatments import VARIANTS

SUFFIX = "_as_coded"
# The code's hybrid weight loads as 0, so these variants would repeat the others' runs exactly.
SAME_AS = {"ons": "ns", "me_ons": "me_ns"}
CODED = tuple(name + SUFFIX for name in VARIANTS if name not in SAME_AS)
FIRST_SEED = 100  # The predictions came from trials and other studies, which had lower seeds.
PLANNED_SEEDS = 10  # How many seeds had been planned when the predictions were fixed.
STALLED_AFTER = 11  # The generation by which the map variants are predicted to stop breeding.


def _novelty_by_the_text(*keys: str) -> dict[str, Any]:
    """Return the settings of `ns_as_coded` with these keys of its scorer set to "text"."""
    return {"variant": "ns_as_coded", **{f"variant.scorer.{key}": "text" for key in keys}}


# Each control is a coded variant with a few settings changed.
CONTROLS: dict[str, dict[str, Any]] = {
    "text_behaviour": _novelty_by_the_text("behaviour"),
    "text_distance": _novelty_by_the_text("distance"),
    "text_neighbours": _novelty_by_the_text("neighbours"),
    "only_coded_behaviour": _novelty_by_the_text("distance", "neighbours"),
    "text_novelty": _novelty_by_the_text("behaviour", "distance", "neighbours"),
    "half_survive": {"variant": "ns_as_coded", "variant.survivors": 0.5},
    "text_grid": {"variant": "me_os_as_coded", "variant.map.grid": "text"},
}
# Pairs of treatments that differ in one thing: the text's way, the code's way, and what differs.
CONTRASTS = (
    ("os", "os_as_coded", "first weights"),
    ("ns", "text_novelty", "first weights, and admission to the archive"),
    ("text_novelty", "only_coded_behaviour", "behaviour, in the text's novelty"),
    ("text_behaviour", "ns_as_coded", "behaviour, in the code's novelty"),
    ("text_distance", "ns_as_coded", "one-sided distance"),
    ("text_neighbours", "ns_as_coded", "whole archive"),
    ("half_survive", "ns_as_coded", "10 % survive, not ONS's 50 %"),
    ("os_as_coded", "me_os_as_coded", "owners survive, by hold time"),
    ("ns_as_coded", "me_ns_as_coded", "owners survive, by novelty"),
    ("text_grid", "me_os_as_coded", "fine grid, when owners survive"),
)
