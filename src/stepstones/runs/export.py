"""Writes a genome as a Python file that needs only NumPy."""

import inspect
import json
import os
import pprint
from pathlib import Path
from typing import Any

from stepstones.contracts.spaces import Piece
from stepstones.errors import UserError
from stepstones.runs import exported, files
from stepstones.runs.champion import Champion, read_champion
from stepstones.runs.stored import Run

_OPENING = '''"""An evolved policy, exported by stepstones. It needs only NumPy.

    policy = Policy()
    policy.reset()  # Before each episode.
    action = policy(observation)
"""

from typing import Any

import numpy as np
'''


def export(
    run: str | os.PathLike[str], out: str | os.PathLike[str], *, cell: int | None = None
) -> Path:
    """Write a champion as a Python file with a class `Policy`, as `stepstones export` does.

    Args:
        run: A run's folder, or a `champion.json`.
        out: The `.py` file to write. One that an export did not write is never replaced.
        cell: Export the elite of this cell instead.

    Returns:
        The path of the file.

    Raises:
        ValueError: if the run is damaged, or its algorithm's policy has no `portable` form.

    Example:
        ```python
        stepstones.export(run.folder, "policy.py")
        ```
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".py" or path.is_dir():
        raise UserError(f"an export must go to a .py file, not to {os.fspath(out)!r}")
    if path.exists() and not path.read_bytes().startswith(_OPENING.splitlines()[0].encode()):
        raise UserError(f"{path} exists, and is no earlier export. Choose another name")
    source = source_of(read_champion(run) if cell is None else Run(run).elite(cell))
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write(path, source)
    return path


def source_of(champion: Champion) -> str:
    """All that comes from the run goes into one literal, so that no name can become code."""
    encoding, interface = champion.encoding(), champion.task.interface
    portable = encoding.policy([champion.genome_for(encoding)]).portable()
    if portable is None:
        raise UserError(
            f"algorithm {encoding.settings.name} cannot be exported: its policy has no portable()"
        )
    genome = {
        "algorithm": encoding.settings.name,
        "agents": champion.task.agents,
        "mask_in_info": interface.mask_in_info,
        "observation": list(map(_described, interface.observation)),
        "action": _described(interface.action),
        "network": portable.arguments,
    }
    plain = json.loads(json.dumps(genome, allow_nan=False))
    literal = pprint.pformat(plain, width=100, compact=True, sort_dicts=False)
    classes = map(inspect.getsource, (*portable.classes, exported.Policy))
    ending = f"Network = {portable.classes[-1].__name__}\nGENOME = {literal}\n"
    return "\n\n".join([_OPENING, *classes, ending])


def _described(piece: Piece) -> dict[str, Any]:
    kept = ("key", "shape", "size", "centre", "half_width", "bounds", "is_binary", "is_tuple")
    return {name: getattr(piece, name) for name in kept} | {
        "ranges": [(piece.start, piece.choices)] if piece.choices else piece.ranges,
        "dtype": piece.dtype or ("int64" if piece.choices else "float32"),
        "parts": list(map(_described, piece.parts)),
    }
