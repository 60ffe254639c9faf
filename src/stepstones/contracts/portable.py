"""`Portable`, a genome's network as code that needs only NumPy."""

from typing import Any, NamedTuple


class Portable(NamedTuple):
    """A network as classes and data, which `stepstones export` copies into a Python file.

    `Policy.portable` returns one.

    Attributes:
        classes: The classes whose source is copied. They may use only `np`, `Any` and each
            other. The last one is the network. An instance of it plays one episode: at each step
            it is called with an (inputs,) array, and returns an (outputs,) array.
        arguments: The keyword arguments to build that network with, as JSON values.

    Example:
        ```python
        class Linear:
            def __init__(self, weights):
                self.weights = np.array(weights)

            def __call__(self, inputs):
                return np.tanh(inputs @ self.weights)

        portable = stepstones.Portable((Linear,), {"weights": [[0.5], [-1.0]]})
        ```
    """

    classes: tuple[type, ...]
    arguments: dict[str, Any]
