"""Reads the settings that name a game's opponents: a fixed policy, champions, or a mixture."""

import bisect
import dataclasses
import itertools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, Self, TypeVar

from pydantic import BeforeValidator, Field

from stepstones.errors import UserError, describe

if TYPE_CHECKING:
    from stepstones.networks.stored import StoredGenome

MAX_OPPONENTS = 1000
_MAX_BYTES = 10_000_000  # The largest champion file that is read.
_UINT64 = 2**64 - 1

Built = TypeVar("Built")


def _texts(value: Any) -> Any:
    """Return an opponent setting as a single value or, if it lists several, as a tuple.

    Paths become strings. A value of another type, or a list of a wrong length, raises a ValueError.
    """
    is_list = isinstance(value, list | tuple)
    texts = [
        os.fspath(x) if isinstance(x, os.PathLike) else x for x in (value if is_list else [value])
    ]
    if value is not None and not all(isinstance(text, str | int | float) for text in texts):
        raise ValueError(f"it must be a name or a path, or a list of those, not {value!r:.80}")
    if not 0 < len(texts) <= MAX_OPPONENTS:
        raise ValueError(f"a mixture may have 1 to {MAX_OPPONENTS:,} opponents, not {len(texts):,}")
    return tuple(texts) if len(texts) > 1 else texts[0]


OneOrMore = Annotated[str | tuple[str, ...] | None, BeforeValidator(_texts)]
Weights = tuple[Annotated[float, Field(ge=0, le=1e100)], ...]


class OpponentSettings(Protocol):
    """The three settings that every kind of environment with opponents has."""

    @property
    def opponent(self) -> OneOrMore: ...
    @property
    def opponent_text(self) -> OneOrMore: ...
    @property
    def opponent_weights(self) -> Weights: ...


@dataclasses.dataclass(frozen=True)
class Mixture:
    """A weighted list of one or more opponents, from which each episode's seed picks one.

    Attributes:
        fixed: The name of the environment's fixed policy, which is the default opponent.
        names: Each opponent as the user gave it: a built-in name or a path.
        texts: For each opponent, its built-in name or the content of its champion file.
        weights: The relative chance of each opponent.
    """

    fixed: str
    names: tuple[str, ...]
    texts: tuple[str, ...]
    weights: tuple[float, ...]

    @classmethod
    def of(cls, settings: OpponentSettings, fixed: str, shipped: Sequence[str] = ()) -> Self:
        """Return the mixture that an environment's settings describe.

        Files are opened only if `opponent_text` is not filled in yet.

        Args:
            settings: The environment's settings.
            fixed: The name of its fixed policy.
            shipped: The names of champions that come with the environment.
        """
        names, built_in = _listed(settings.opponent), (fixed, *shipped)
        texts = _listed(settings.opponent_text) or tuple(_read(name, built_in) for name in names)
        texts = texts or (fixed,)
        weights = settings.opponent_weights or (1.0,) * len(texts)
        if len(weights) != len(texts) or not any(weights):
            raise UserError(
                f"env.opponent_weights={list(weights)} must have a weight for each of the "
                f"{len(texts)} in env.opponent, not all 0. Or set it to [], to pick them evenly"
            )
        names = names if len(names) == len(texts) else ("env.opponent_text",) * len(texts)
        return cls(fixed, names, texts, weights)

    @property
    def is_fixed(self) -> bool:
        """Whether the fixed policy is the only opponent."""
        return self.texts == (self.fixed,)

    def settings(self) -> dict[str, Any]:
        """Return the values of the opponent settings that a run stores.

        They hold the files' contents, so the run does not depend on the files. Equal mixtures give
        equal values, and so the same run folder.
        """
        update: dict[str, Any] = {"opponent_text": _texts(self.texts)}
        update["opponent_weights"] = self.weights if len(set(self.weights)) > 1 else ()
        return update | ({"opponent": None, "opponent_text": None} if self.is_fixed else {})

    def pick(self, seed: int) -> int:
        """Return the index of the opponent in the episode of this seed."""
        # Hash the seed with SplitMix64 (Steele et al. 2014) and an offset of our own, so that the
        # pick is independent of anything that the environment draws from the same seed.
        bits = (int(seed) * 0x9E3779B97F4A7C15 + 0x6F70706F6E656E74) & _UINT64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ bits >> shift) * factor & _UINT64
        share = ((bits ^ bits >> 31) >> 32) / 2**32
        totals = list(itertools.accumulate(self.weights))
        return bisect.bisect_right(totals, share * totals[-1])

    def built(
        self,
        build: Callable[["StoredGenome"], Built],
        rule: str,
        shipped: Mapping[str, "StoredGenome"] | None = None,
    ) -> list[Built | None]:
        """Return an entry for each opponent: `build(champion)`, or None for the fixed policy.

        Args:
            build: Turns a champion into what the caller needs, such as a policy.
            rule: What an opponent must be, in words for the error message.
            shipped: The genome of each shipped champion in the mixture, by name.

        Raises:
            UserError: if a text is not a champion's file, or `build` refuses the champion.
        """
        from stepstones.networks.stored import StoredGenome

        members: list[Built | None] = []
        for name, text in zip(self.names, self.texts, strict=True):
            if text == self.fixed:
                members.append(None)
                continue
            if shipped and text in shipped:
                members.append(build(shipped[text]))
                continue
            try:
                members.append(build(StoredGenome.from_content(Path(name), json.loads(text))))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                cause = describe(error)
                cause = cause if name in cause else f"{name}: {cause}"
                raise UserError(f"env.opponent must be {rule}: {cause}") from None
        return members


def _listed(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """Return a setting that holds no name, one name or several as a tuple."""
    return (value,) if isinstance(value, str) else value or ()


def _read(name: str, built_in: Sequence[str]) -> str:
    """Return the content of a champion's file, or `name` itself if that is a built-in opponent.

    If a champion exists at the path `name`, it is used even if `name` is built in. Release 0.1.0
    read every name as a path, and its commands must keep their meaning.
    """
    file = Path(name).expanduser()
    file = file / "champion.json" if file.is_dir() else file
    if name in built_in and not file.is_file():
        return name
    if not file.is_file() or file.stat().st_size > _MAX_BYTES:
        raise UserError(
            f"env.opponent must be a finished run's folder, a champion file of at most "
            f"{_MAX_BYTES:,} bytes, or {' or '.join(built_in)}; and {file} is none"
        )
    return file.read_text("utf-8-sig", "replace").strip()
