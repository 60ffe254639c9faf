"""Calls the user's functions after each generation."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from stepstones.errors import UserError, kind_of, refusals
from stepstones.registry import registry

Callback = Callable[[Any], object]


def loaded(callbacks: Sequence[str | Callback]) -> list[Any]:
    """Return the callbacks, with each registered name replaced by its function or class."""
    return [registry().find("callback", c).load() if isinstance(c, str) else c for c in callbacks]


class Callbacks:
    """The callbacks of one run. A class among them is instantiated here, and closed by `close`.

    Attributes:
        cautions: Warnings about what the callbacks have returned.
    """

    def __init__(self, callbacks: Sequence[str | Callback]) -> None:
        self._closers, self._functions = contextlib.ExitStack(), list[Callback]()
        self.cautions: list[str] = []
        for given in loaded(callbacks):
            function = given
            if isinstance(given, type) and _accepts(given):
                with refusals():
                    function = given()
                self._closers.callback(getattr(function, "close", lambda: None))
            if isinstance(function, type) or not _accepts(function, "search"):
                raise UserError(
                    f"a callback must be a function of one argument, the search, and "
                    f"{kind_of(given)} is not"
                )
            self._functions.append(function)

    def __len__(self) -> int:
        return len(self._functions)

    def __call__(self, search: Any) -> int | None:
        """Call every callback, and return the index of the first that returned True, or None."""
        results = [function(search) for function in self._functions]
        if any(isinstance(result, Mapping) for result in results) and not self.cautions:
            self.cautions.append(
                "a callback returned a dict, which is not stored. To add a column to "
                "generations.csv, call search.log(name=value)"
            )
        stops = (i for i, result in enumerate(results) if result is True or result is np.True_)
        return next(stops, None)

    def close(self) -> None:
        self._closers.close()


def _accepts(function: Any, *arguments: object) -> bool:
    """Return True if `function`'s signature allows a call with these arguments."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # Some functions written in C have no signature.
        return True
    return True
