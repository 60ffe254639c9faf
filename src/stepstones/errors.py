"""The wording of errors."""

import difflib
from collections.abc import Iterable


def describe(error: BaseException) -> str:
    """One line for the user."""
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(filter(None, [error.strerror, error.filename and str(error.filename)]))
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def unknown(what: str, given: object, allowed: Iterable[str]) -> str:
    """A message for a name that is not among those allowed."""
    allowed = list(allowed)
    close = difflib.get_close_matches(str(given).rpartition(".")[2].lower(), allowed, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f"unknown {what} {given!r}.{hint} Allowed: {', '.join(allowed) or 'none'}."
