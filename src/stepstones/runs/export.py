"""Writes a genome as a Python file that needs only NumPy."""

import inspect
import json
import os
import pprint
import re
from pathlib import Path
from typing import Any

from stepstones.contracts import acting
from stepstones.contracts.player import Player
from stepstones.contracts.spaces import Piece
from stepstones.errors import UserError
from stepstones.runs import exported, files
from stepstones.runs.champion import Champion, read_champion
from stepstones.runs.stored import Run, chosen_genome

_OPENING = '''"""An evolved policy, exported by stepstones. It needs only NumPy.

    policy = Policy()
    policy.reset()  # Before each episode.
    action = policy(observation)
"""

import copy
import functools
import math
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

UserError = ValueError
'''


def export(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    cell: int | None = None,
    front: int | None = None,
) -> Path:
    """Write a run's champion as a Python file that needs only NumPy, as `stepstones export` does.

    The file defines a class `Policy`, whose instances are called with an observation.

    Args:
        run: A `Run` or its folder, or a `champion.json` file.
        out: The `.py` file to write. An existing file is replaced only if it is an earlier export.
        cell: A cell of the run's map. Its elite is exported in place of the champion.
        front: A row of `Run.front`, from 0. Its genome is exported in place of the champion.

    Returns:
        The path of the file.

    Raises:
        ValueError: If the run is damaged, `out` may not be written, or the algorithm's policy does
            not implement `portable`.

    Example:
        ```python
        run = stepstones.run(env="maze_hard", population=20, generations=2)
        stepstones.export(run, "policy.py")
        ```
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".py" or path.is_dir():
        raise UserError(f"an export must go to a .py file, not to {os.fspath(out)!r}")
    if path.exists() and not path.read_bytes().startswith(_OPENING.splitlines()[0].encode()):
        raise UserError(f"{path} exists, and is no earlier export. Choose another name")
    is_champion = cell is None and front is None
    source = source_of(read_champion(run) if is_champion else chosen_genome(Run(run), cell, front))
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write(path, source)
    return path


def source_of(champion: Champion) -> str:
    """Return the text of an exported file: the network's classes, `Player`, and the genome.

    Everything that comes from the run goes into one data literal, so that text in a stored file
    cannot become code.
    """
    algorithm, interface = champion.algorithm_settings().name, champion.task.interface
    portable = champion.policy().portable()
    if portable is None:
        raise UserError(f"algorithm {algorithm} cannot be exported: its policy has no portable()")
    genome = {
        "algorithm": algorithm,
        "agents": champion.task.agents,
        "mask_in_info": interface.mask_in_info,
        "observation": list(map(_described, interface.observation)),
        "action": _described(interface.action),
        "network": portable.arguments,
    }
    plain = json.loads(json.dumps(genome, allow_nan=False))
    literal = pprint.pformat(plain, width=100, compact=True, sort_dicts=False)
    classes = map(inspect.getsource, portable.classes)
    player = _player_source({each.__name__ for each in portable.classes})
    ending = f"Network = {portable.classes[-1].__name__}\nGENOME = {literal}\n"
    return "\n\n".join([_OPENING, *classes, player, ending])


def _player_source(taken: set[str]) -> str:
    """Return the source of `exported.Policy` and of the code that it needs.

    A class whose name is in `taken` gets an underscore appended, to avoid a clash.
    """
    module = inspect.getsource(acting)
    classes = exported.Piece, exported.Interface, Player, exported.Networks, exported.Policy
    source = "\n\n".join([module[module.index("MASK_KEYS =") :], *map(inspect.getsource, classes)])
    for name in taken.intersection(re.findall(r"^class (\w+)", source, re.MULTILINE)) - {"Policy"}:
        source = re.sub(rf"\b{name}\b", f"{name}_", source)
    return source


def _described(piece: Piece) -> dict[str, Any]:
    """Return a space's description as plain dicts and lists."""
    fields = {name: getattr(piece, name) for name in Piece.model_fields}
    return fields | {"parts": list(map(_described, piece.parts))}
