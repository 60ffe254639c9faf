"""Reads and writes `digests.json`, the checksums by which damage to a finished run is detected.

Unfinished runs have no such file, and neither do runs stored by the first release.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from stepstones.runs import files

FILE = "digests.json"


def digest_of(name: str, content: bytes) -> str:
    """Return the checksum of a file's content.

    For a text file, a byte order mark and Windows line ends are ignored, since git or an editor
    may add them.
    """
    if not name.endswith(".npz"):
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:32]


def record(folder: Path, names: list[str], unwritten: Mapping[str, str]) -> None:
    """Write `digests.json` for the files in `names`, and for the texts in `unwritten`.

    `unwritten` maps the name of each file that is about to be written to its content.
    """
    contents = {name: files.read_bytes(folder / name, files.MAX_ARRAY_BYTES) for name in names}
    contents |= {name: text.encode() for name, text in unwritten.items()}
    files.write_json(folder / FILE, {"files": {n: digest_of(n, c) for n, c in contents.items()}})


def recorded(folder: Path) -> dict[str, str] | None:
    """Return each file's stored checksum by its name, or None if there is no `digests.json`."""
    path = folder / FILE
    if not os.path.lexists(path):
        return None
    content = files.read_json(path)
    with files.reading(path):
        return {Path(name).name: str(digest) for name, digest in content["files"].items()}


def problem_with(path: Path) -> str | None:
    """Return an error message if a file differs from its stored checksum, and otherwise None."""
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
    """Raise a DamagedError if a file differs from its stored checksum."""
    if problem := problem_with(path):
        raise files.DamagedError(problem)
