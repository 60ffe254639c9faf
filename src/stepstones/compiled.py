"""What a plugin needs to write compiled code that runs inside our simulations' loops.

`kernel` compiles a function that Python calls, and `helper` and `inlined` those that only kernels
call. `lanes` computes on 16 floats at once, and `functions` has `exp` and `sin` for those. A
`Policy.controller` returns a `Controller`, whose function is compiled by `address_of`.

Example:
    ```python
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
