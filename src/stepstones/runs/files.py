"""Reads and writes the files of runs, studies and reports safely.

A folder may come from someone else, so only regular files are read and no symbolic link is
followed. Writes are atomic: a file is replaced completely or not at all.
"""

import csv
import io
import json
import math
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
import yaml

from stepstones.contracts import State
from stepstones.errors import UserError

FORMAT = 1
MAX_TEXT_BYTES = 64_000_000
MAX_ARRAY_BYTES = 4_000_000_000
_ARRAY = "__array__"
_FORMULA = re.compile(r"^['\s]*[=+\-@]")
# These flags refuse a symbolic link, and keep `open` from blocking on a named pipe.
_SAFE_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class DamagedError(UserError):
    """A stored file is missing, cut short, or does not hold what it should."""


class NewerFormatError(UserError):
    """A stored file was written by a later release, and must not be read or overwritten."""


def subfolder(parent: Path, name: str) -> Path:
    """Create `parent / name` and return it. `parent` may be a symbolic link, but `name` may not."""
    parent.mkdir(parents=True, exist_ok=True)
    inside(parent, name).mkdir(exist_ok=True)
    return parent / name


def inside(parent: Path, name: str) -> Path:
    """Return `parent / name`, or raise a UserError if that is a symbolic link."""
    if (parent / name).is_symlink():
        raise UserError(f"{parent / name} is a link, and none is followed here. Remove it")
    return parent / name


def lock(folder: Path, seconds: float) -> AbstractContextManager[object]:
    """Lock a folder against other processes, and return a context manager that unlocks it.

    Raises `filelock.Timeout` if another process still has the lock after `seconds`.
    """
    path = folder / ".lock"
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.unlink(missing_ok=True)
    return filelock.FileLock(path).acquire(seconds)


def write(
    path: Path, content: str | bytes, *, keep_old_as: Path | None = None, durably: bool = True
) -> None:
    """Replace a file atomically, so that a kill or a full disk leaves the old content intact.

    Args:
        path: The file.
        content: Its new content. Text is written as UTF-8.
        keep_old_as: A path to which the old file is moved, if it is to be kept.
        durably: Whether to flush the content to the disk, so that it also survives a power cut.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        if keep_old_as and path.exists():
            path.replace(keep_old_as)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink(missing_ok=True)
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None


def append(path: Path, text: str) -> None:
    """Add text to the end of a file, creating the file if necessary."""
    with _opened(path, "ab") as file:
        file.write(text.encode(errors="replace"))


def json_text(content: Mapping[str, Any], indent: int | None = 2) -> str:
    """Return `content` as JSON, with the format's version under "format"."""
    return json.dumps({"format": FORMAT, **content}, indent=indent, allow_nan=False) + "\n"


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    write(path, json_text(content, indent))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table as CSV, with a `'` before any column name that looks like a formula.

    Without that prefix, a spreadsheet would evaluate the name. `column_name` removes it.
    """
    text, header = io.StringIO(), [_FORMULA.sub(r"'\g<0>", name) for name in header]
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write(path, text.getvalue())


def column_name(written: str) -> str:
    """Return a column's original name, without the `'` that `write_csv` may have added."""
    return written.removeprefix("'") if _FORMULA.match(written) else written


def write_state(path: Path, state: State, *, keep_old_as: Path | None = None) -> None:
    """Write nested dicts, lists and numeric arrays as an npz file, without pickling.

    The member `state.json` holds the structure. Each array is a member of its own, and the JSON
    holds its name. `keep_old_as` is as for `write`.
    """
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise ValueError(f"a state may hold numeric arrays and JSON values, not {value!r:.80}")
        arrays[str(len(arrays))] = value
        return {_ARRAY: str(len(arrays) - 1)}

    tree = json.dumps({"format": FORMAT, **state}, default=set_aside)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("state.json", "w") as member:  # Unlike `writestr`, it stores no date.
            member.write(tree.encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write(path, content.getvalue(), keep_old_as=keep_old_as)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the errors that a missing or malformed file causes into a DamagedError that names it."""
    try:
        yield
    except DamagedError:
        raise
    except OSError as error:
        raise DamagedError(f"cannot read {path}: {error.strerror or error}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        OverflowError,
        RuntimeError,
        yaml.YAMLError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DamagedError(f"{path} is damaged: {cause}") from error


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn a ValueError or KeyError from a plugin's `decode` into a DamagedError for `path`.

    Any other error is a bug in the plugin, and passes through unchanged.
    """
    try:
        yield
    except (ValueError, KeyError):
        with reading(path):
            raise


def read_bytes(path: Path, most: int = MAX_TEXT_BYTES) -> bytes:
    """Return a regular file's content, or raise a ValueError if it has over `most` bytes."""
    with _opened(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > most:
            raise ValueError(f"it has over {most:,} bytes")
        content: bytes = file.read()
    return content


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig")


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[IO[Any]]:
    """Open a regular file. A symbolic link, a pipe or a device raises an OSError."""
    if path.is_symlink():
        raise OSError(0, "it is a link, and none is followed here")
    with open(
        path, mode, opener=lambda name, flags: os.open(name, flags | _SAFE_OPEN_FLAGS, 0o666)
    ) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(0, "it is not a regular file")
        yield file


def read_json(path: Path) -> dict[str, Any]:
    """Return the dict in a JSON file, after checking its format's version."""
    with reading(path):
        content = json.loads(read_text(path))
        stored_format = int(content["format"])
    _check_format(path, stored_format)
    return dict(content)


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the dict in a YAML file, which may not use aliases."""
    with reading(path):
        text = read_text(path)
        # We write no aliases, and a few nested ones can stand for gigabytes.
        if "*" in text and any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise ValueError("it has YAML aliases")
        return dict(yaml.safe_load(text))


def read_state(path: Path) -> State:
    """Return the state that `write_state` wrote to `path`."""
    with reading(path), _opened(path, "rb") as file, zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_ARRAY_BYTES:,} bytes")

        def put_back(node: dict[str, Any]) -> Any:
            return _array(archive.read(f"{node[_ARRAY]}.npy")) if _ARRAY in node else node

        state: State = json.loads(archive.read("state.json"), object_hook=put_back)
        stored_format = int(state.pop("format"))
    _check_format(path, stored_format)
    return state


def _array(content: bytes) -> Any:
    """Return the array in an npy file's bytes, after checking that its shape fits their size."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if math.prod(shape) * dtype.itemsize > len(content):  # Check before NumPy allocates.
        raise ValueError(f"an array claims the shape {shape}")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _check_format(path: Path, stored_format: int) -> None:
    if stored_format > FORMAT:
        raise NewerFormatError(
            f"{path} has format {stored_format}, and this stepstones reads formats up to {FORMAT}. "
            "Upgrade stepstones to open it"
        )
