"""What a plugin needs to write compiled code that runs inside our simulations' loops."""

from stepstones.envs.compiled import functions, lanes
from stepstones.envs.compiled.controller import Controller, address_of, control
from stepstones.envs.compiled.jit import helper, inlined, kernel

__all__ = [
    "Controller",
    "address_of",
    "control",
    "functions",
    "helper",
    "inlined",
    "kernel",
    "lanes",
]
