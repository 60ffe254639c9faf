"""`UserError`, for mistakes that the user can fix, and helpers that word error messages.

Any other exception, except an OSError, is treated as a bug and shown with its traceback.
"""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

__all__ = ["UserError"]

Error = TypeVar("Error", bound=BaseException)


class UserError(ValueError):
    """An error that the user can fix: a wrong setting, a bad file or a part that breaks a rule.

    It is a ValueError. Its message is complete, so the command line prints no traceback for it.

    Example:
        ```python
        try:
            stepstones.run(env="maze_medium", populaton=20)
        except stepstones.UserError as error:
            print(error)  # unknown setting 'populaton'. Did you mean population? ...
        ```
    """


@contextmanager
def refusals() -> Iterator[None]:
    """Turn a ValueError into a UserError.

    Use it around a call that may refuse its input with a ValueError, such as a part's `__init__`.
    """
    try:
        yield
    except UserError:
        raise
    except ValueError as error:
        raise UserError(str(error)) from error


@contextmanager
def exit_as_error() -> Iterator[None]:
    """Raise a UserError if user code calls `sys.exit()` with a code that means success.

    Other exit codes pass through, because a cluster's launcher uses them to requeue a job.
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
    """Return True if an error is neither a UserError nor an OSError, and so needs a traceback."""
    return not isinstance(error, UserError | OSError)


def describe(error: BaseException) -> str:
    """Return a short message for the user: the error's text and notes, and a bug's type."""
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(filter(None, [error.strerror, error.filename and str(error.filename)]))
    text = "; ".join([str(error), *getattr(error, "__notes__", ())])
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


def noted(error: BaseException) -> str:
    """Return `describe(error)`, after printing the traceback if the error is a bug.

    Use it where the program continues after the error.
    """
    if is_bug(error):
        traceback.print_exception(error)
    return describe(error)


def located(error: Error, place: str) -> Error:
    """Add `place`, which says where an error happened, to that error, and return the error.

    The place is appended to a plain message. Any other error gets it as a note.
    """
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
    """Return a message that `given` is an unknown `what`, listing the allowed names."""
    allowed = list(allowed)
    close = difflib.get_close_matches(str(given).rpartition(".")[2].lower(), allowed, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f"unknown {what} {given!r}.{hint} Allowed: {', '.join(allowed) or 'none'}."


def kind_of(thing: object) -> str:
    """Return a phrase that names a wrong value in a message, such as "the class Rarity"."""
    if isinstance(thing, type):
        return f"the class {thing.__name__}"
    if callable(thing) and hasattr(thing, "__name__"):
        return f"the function {thing.__name__}"
    if thing is None or isinstance(thing, str | int | float | list | tuple):
        return repr(thing)[:80]
    return f"an instance of {type(thing).__name__}"
