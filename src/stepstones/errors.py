"""Errors that are the user's to mend, and their wording. Any other exception is a bug."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

__all__ = ["UserError"]

Error = TypeVar("Error", bound=BaseException)


class UserError(ValueError):
    """A wrong setting, a bad file, or a part that breaks its contract.

    Its message says all that is needed, so the command line prints no traceback.
    """


@contextmanager
def refusals() -> Iterator[None]:
    """Surrounds a call whose contract is to refuse what it was given with a ValueError."""
    try:
        yield
    except UserError:
        raise
    except ValueError as error:
        raise UserError(str(error)) from error


@contextmanager
def exit_as_error() -> Iterator[None]:
    """Raise a UserError if other people's code calls `sys.exit()` as if all had gone well.

    Any other exit code passes, since that is how a cluster's launcher has a job requeued.
    """
    try:
        yield
    except SystemExit as error:
        if error.code:
            raise
        raise UserError(
            f"the environment or a part called sys.exit({error.code!r}) before the run had "
            "finished. To end a run early, return True from a callback"
        ) from error


def is_bug(error: BaseException) -> bool:
    """Whether an error needs its traceback to be understood."""
    return not isinstance(error, UserError | OSError)


def describe(error: BaseException) -> str:
    """One line for the user."""
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(filter(None, [error.strerror, error.filename and str(error.filename)]))
    text = "; ".join([str(error), *getattr(error, "__notes__", ())])
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


def noted(error: BaseException) -> str:
    """As `describe`, for an error that the caller goes on after. A bug's traceback is printed."""
    if is_bug(error):
        traceback.print_exception(error)
    return describe(error)


def located(error: Error, place: str) -> Error:
    """The same error, of the same type, now saying where it happened."""
    if (
        len(error.args) <= 1
        and all(isinstance(each, str) for each in error.args)
        and not isinstance(error, KeyError)
    ):
        error.args = (f"{error} ({place})".lstrip(),)
    else:
        error.add_note(place)
    return error


def unknown(what: str, given: object, allowed: Iterable[str]) -> str:
    """A message for a name that is not among those allowed."""
    allowed = list(allowed)
    close = difflib.get_close_matches(str(given).rpartition(".")[2].lower(), allowed, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f"unknown {what} {given!r}.{hint} Allowed: {', '.join(allowed) or 'none'}."


def kind_of(thing: object) -> str:
    """How a message refers to something of the wrong kind, such as "the class Rarity"."""
    if isinstance(thing, type):
        return f"the class {thing.__name__}"
    if callable(thing) and hasattr(thing, "__name__"):
        return f"the function {thing.__name__}"
    if thing is None or isinstance(thing, str | int | float | list | tuple):
        return repr(thing)[:80]
    return f"an instance of {type(thing).__name__}"
