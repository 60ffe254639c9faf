"""`digests.json`: a checksum of each file of a finished run, so that damage is noticed.

Runs of release 0.1.0 have none, and neither does a run that is under way.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from stepstones.runs import files

FILE = "digests.json"


def digest_of(name: str, content: bytes) -> str:
    """Text keeps its digest when a checkout or an editor changes its line ends."""
    if not name.endswith(".npz"):
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:32]


def record(folder: Path, names: list[str], unwritten: Mapping[str, str]) -> None:
    """Note the digests of these files, and of those that are about to be written."""
    contents = {name: files.read_bytes(folder / name, files.MAX_ARRAY_BYTES) for name in names}
    contents |= {name: text.encode() for name, text in unwritten.items()}
    files.write_json(folder / FILE, {"files": {n: digest_of(n, c) for n, c in contents.items()}})


def recorded(folder: Path) -> dict[str, str] | None:
    """Each file's digest by its name, or None if the run has no record."""
    path = folder / FILE
    if not os.path.lexists(path):
        return None
    content = files.read_json(path)
    with files.reading(path):
        return {Path(name).name: str(digest) for name, digest in content["files"].items()}


def problem_with(path: Path) -> str | None:
    """Why a file is not the one that its run wrote, if the run's record shows that."""
    expected = (recorded(path.parent) or {}).get(path.name)
    if expected is None:
        return None
    with files.reading(path):
        if digest_of(path.name, files.read_bytes(path, files.MAX_ARRAY_BYTES)) == expected:
            return None
    return (
        f"{path} has changed since its run finished, by {FILE}. The command that made the run "
        f"mends it; to keep an edit of your own, delete {FILE}"
    )


def require_intact(path: Path) -> None:
    if problem := problem_with(path):
        raise files.DamagedError(problem)
