"""Tools for writing a policy as compiled code, which the simulations call without Python.

- `kernel` compiles a function that Python calls, and caches it on disk.
- `helper` and `inlined` compile functions that only compiled code calls.
- `lanes` computes on 16 floats at once, and `functions` has `exp` and `sin` for such values.
- `Controller` is what `Policy.controller` returns, and `address_of` compiles its function.

Example:
    ```python
    from stepstones.compiled import kernel

    @kernel
    def total(values):
        return values.sum()
    ```
"""

from stepstones.envs.compiled import functions, lanes
from stepstones.envs.compiled.controller import Controller, address_of, control
from stepstones.envs.compiled.jit import helper, import_compiled, inlined, kernel

__all__ = [
    "Controller",
    "address_of",
    "control",
    "functions",
    "helper",
    "import_compiled",
    "inlined",
    "kernel",
    "lanes",
]
