"""A genome's network in a form that needs only NumPy."""

from typing import Any, NamedTuple


class Portable(NamedTuple):
    """What `stepstones export` copies into a file.

    Attributes:
        classes: Classes whose source uses nothing but `np`, `Any` and each other. The last is the
            network, for one episode: an instance is called with a (inputs,) array at each step,
            and returns an (outputs,) array.
        arguments: The keyword arguments of that class, as JSON values.
    """

    classes: tuple[type, ...]
    arguments: dict[str, Any]
