"""Who plays the other side of a game: a fixed policy, a run's champion, or a mixture of them."""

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
_MAX_BYTES = 10_000_000  # Of one champion's file.
_UINT64 = 2**64 - 1

Built = TypeVar("Built")


def _texts(value: Any) -> Any:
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
    """The three settings of a kind of environment that has opponents."""

    @property
    def opponent(self) -> OneOrMore: ...
    @property
    def opponent_text(self) -> OneOrMore: ...
    @property
    def opponent_weights(self) -> Weights: ...


@dataclasses.dataclass(frozen=True)
class Mixture:
    """One or more opponents, of which an episode's seed picks one.

    Attributes:
        fixed: The name of the environment's fixed policy, which plays if nothing else is chosen.
        names: Each opponent as the user gave it: that name, or a path.
        texts: For each, that name again, or the content of the champion's file.
        weights: How often each is picked, in proportion.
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
        """Return the settings to store. They need no file, and equal mixtures give equal ones."""
        update: dict[str, Any] = {"opponent_text": _texts(self.texts)}
        update["opponent_weights"] = self.weights if len(set(self.weights)) > 1 else ()
        return update | ({"opponent": None, "opponent_text": None} if self.is_fixed else {})

    def pick(self, seed: int) -> int:
        """Return the index of the opponent in the episode of this seed."""
        # SplitMix64's hash (Steele et al. 2014), from a constant of ours, so that the pick is
        # unrelated to anything that the environment draws from the same seed.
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
    return (value,) if isinstance(value, str) else value or ()


def _read(name: str, built_in: Sequence[str]) -> str:
    """Return the content of a champion's file, or `name` itself if that is a built-in opponent.

    A champion at the path `name` wins, as it did in 0.1.0, which had no built-in names.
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
