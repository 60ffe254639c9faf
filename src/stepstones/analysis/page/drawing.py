"""Writes a page's figures and animations: on all cores, and only those that have changed."""

import contextlib
import functools
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import matplotlib
from matplotlib.figure import Figure

from stepstones.analysis.page.items import Animation, DeferredAnimation, Plot
from stepstones.errors import noted
from stepstones.garbage import seldom_collected
from stepstones.runs import files

_RECORD = ".drawn.json"  # For each item, digests of what it was drawn from and of its files.
_WIDEST_COLUMN = 5  # Inches. A figure for one column is saved at 200 dots an inch, a wider at 150.
_FEWEST_FOR_A_CORE = 6  # Figures; another process takes as long to start as a few take to draw.


class _Drawn(NamedTuple):
    contents: dict[str, bytes]  # By each file's ending.
    facts: dict[str, Any]  # What the page needs to know of them.


def draw(folder: Path, items: Sequence[Plot | Animation]) -> dict[str, dict[str, Any]]:
    """Fill `folder/figures`, and return each item's facts by its main file, such as `a.png`.

    A plot has its `inches` across. A film has its layout, or an `error` that says why it has none.
    """
    look: dict[Any, Any] = {
        key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"
    }
    earlier: Mapping[str, Any] = {}
    with contextlib.suppress(ValueError):
        earlier = files.read_json(folder / _RECORD)
    record, due, common = {}, {}, joblib.hash([_code_digest(), repr(look)])
    for item in items:
        file = f"{item.name}.{'png' if isinstance(item, Plot) else 'gif'}"
        inputs = _recipe(item) or getattr(item, "inputs", None)
        key = None if inputs is None else joblib.hash([common, inputs])
        if key and _is_whole(folder, item.name, earlier.get(file), key):
            record[file] = earlier[file]
        else:
            record[file], due[file] = {"key": key}, item
    for file, (contents, facts) in _made(due, look):
        for ending, content in contents.items():
            files.write(folder / f"figures/{due[file].name}.{ending}", content, durably=False)
        record[file] |= {"facts": facts, "digests": {e: _digest(c) for e, c in contents.items()}}
    files.write(folder / _RECORD, files.json_text(record, None), durably=False)
    return {file: entry["facts"] for file, entry in record.items()}


def _recipe(item: Plot | Animation) -> Callable[[], Figure] | None:
    """Return the function that draws a plot, or None if its figure already exists."""
    return None if "figure" in vars(item) else getattr(item, "recipe", None)


def _is_whole(folder: Path, name: str, entry: Any, key: str) -> bool:
    with contextlib.suppress(files.DamagedError), files.reading(folder / _RECORD):
        digests = entry["digests"]
        endings = digests.keys() & {"png", "pdf", "gif", "frames.png"}
        found = {e: _digest(files.read_bytes(folder / f"figures/{name}.{e}")) for e in endings}
        return bool(entry["key"] == key and found and found == digests and entry["facts"].keys())
    return False


def _made(
    due: Mapping[str, Plot | Animation], look: dict[str, Any]
) -> Iterator[tuple[str, _Drawn]]:
    """Yield each item's files. Other processes draw from recipes while this one makes the rest."""
    recipes = {file: recipe for file, item in due.items() if (recipe := _recipe(item))}
    cores = min(joblib.cpu_count(), len(recipes) // _FEWEST_FOR_A_CORE)
    pool = joblib.Parallel(max(cores, 1), return_as="generator", pre_dispatch="all", batch_size=1)
    drawn: Iterable[_Drawn] = pool(joblib.delayed(_plot)(each, look) for each in recipes.values())
    for file, item in due.items():
        if isinstance(item, Animation):
            yield file, _animation(item)
        elif file not in recipes:
            yield file, _saved(item.figure)
    yield from zip(recipes, drawn, strict=True)


def _plot(recipe: Callable[[], Figure], look: dict[Any, Any]) -> _Drawn:
    with matplotlib.rc_context(look), seldom_collected():
        return _saved(recipe())


def _saved(figure: Figure) -> _Drawn:
    png, pdf = io.BytesIO(), io.BytesIO()
    # Laying a figure out costs more than drawing it, so it is done once for both files.
    engine = figure.get_layout_engine()
    if engine is not None:
        engine.execute(figure)
    figure.set_layout_engine(None)
    try:
        figure.savefig(
            png, format="png", dpi=200 if figure.get_figwidth() <= _WIDEST_COLUMN else 150
        )
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse Type 3 fonts.
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    finally:
        figure.set_layout_engine(engine)
    return _Drawn({"png": png.getvalue(), "pdf": pdf.getvalue()}, {"inches": figure.get_figwidth()})


def _animation(item: Animation) -> _Drawn:
    if not isinstance(item, DeferredAnimation):
        return _Drawn({"gif": item.gif}, {})
    try:
        film = item.film()
    except Exception as error:  # A plugin's environment may raise anything.
        return _Drawn({}, {"error": noted(error)})
    return _Drawn({"gif": film.gif, "frames.png": film.sheet}, film.layout)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@functools.cache
def _code_digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return _digest(
        b"".join([*sources, f"{version('stepstones')} {matplotlib.__version__}".encode()])
    )
