"""Writes a page's figures and animations. It draws in parallel, and skips unchanged items."""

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

_CACHE_INDEX = ".drawn.json"  # For each item, digests of its inputs and of its files.
_WIDEST_COLUMN = 5  # Inches. Figures up to this width are saved at 200 dpi, and wider at 150.
_FEWEST_FOR_A_CORE = 6  # Figures per worker, since starting one costs as much as drawing a few.


class _Drawn(NamedTuple):
    """The files of one drawn item, and what the page's template needs to know about them."""

    contents: dict[str, bytes]  # Each file's content, by its extension.
    facts: dict[str, Any]


def draw(folder: Path, items: Sequence[Plot | Animation]) -> dict[str, dict[str, Any]]:
    """Write the items to `folder/figures`, and return the facts on each by its main file's name.

    A plot's facts are its width in `inches`. A deferred animation's are its layout, or an `error`
    that says why it could not be made.
    """
    rc_params: dict[Any, Any] = {
        key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"
    }
    earlier: Mapping[str, Any] = {}
    with contextlib.suppress(ValueError):
        earlier = files.read_json(folder / _CACHE_INDEX)
    index, to_draw, common = {}, {}, joblib.hash([_code_digest(), repr(rc_params)])
    for item in items:
        file = f"{item.name}.{'png' if isinstance(item, Plot) else 'gif'}"
        inputs = _recipe(item) or getattr(item, "inputs", None)
        key = None if inputs is None else joblib.hash([common, inputs])
        if key and _is_cached(folder, item.name, earlier.get(file), key):
            index[file] = earlier[file]
        else:
            index[file], to_draw[file] = {"key": key}, item
    for file, (contents, facts) in _draw_all(to_draw, rc_params):
        for ending, content in contents.items():
            files.write(folder / f"figures/{to_draw[file].name}.{ending}", content, durably=False)
        index[file] |= {"facts": facts, "digests": {e: _digest(c) for e, c in contents.items()}}
    files.write(folder / _CACHE_INDEX, files.json_text(index, None), durably=False)
    return {file: entry["facts"] for file, entry in index.items()}


def _recipe(item: Plot | Animation) -> Callable[[], Figure] | None:
    """Return the function that draws a plot, or None if its figure already exists."""
    return None if "figure" in vars(item) else getattr(item, "recipe", None)


def _is_cached(folder: Path, name: str, entry: Any, key: str) -> bool:
    """Return True if the item's files are intact, and were drawn from inputs with this key."""
    with contextlib.suppress(files.DamagedError), files.reading(folder / _CACHE_INDEX):
        digests = entry["digests"]
        endings = digests.keys() & {"png", "pdf", "gif", "frames.png"}
        found = {e: _digest(files.read_bytes(folder / f"figures/{name}.{e}")) for e in endings}
        return bool(entry["key"] == key and found and found == digests and entry["facts"].keys())
    return False


def _draw_all(
    to_draw: Mapping[str, Plot | Animation], rc_params: dict[str, Any]
) -> Iterator[tuple[str, _Drawn]]:
    """Draw the items, and yield each one's main file name with its result.

    If there are enough deferred plots, workers draw them while this process makes the other items.
    """
    recipes = {file: recipe for file, item in to_draw.items() if (recipe := _recipe(item))}
    cores = min(joblib.cpu_count(), len(recipes) // _FEWEST_FOR_A_CORE)
    pool = joblib.Parallel(max(cores, 1), return_as="generator", pre_dispatch="all", batch_size=1)
    drawn: Iterable[_Drawn] = pool(
        joblib.delayed(_plot)(each, rc_params) for each in recipes.values()
    )
    for file, item in to_draw.items():
        if isinstance(item, Animation):
            yield file, _animation(item)
        elif file not in recipes:
            yield file, _saved(item.figure)
    yield from zip(recipes, drawn, strict=True)


def _plot(recipe: Callable[[], Figure], rc_params: dict[Any, Any]) -> _Drawn:
    """Draw and encode a deferred plot, under the calling process's matplotlib settings."""
    with matplotlib.rc_context(rc_params), seldom_collected():
        return _saved(recipe())


def _saved(figure: Figure) -> _Drawn:
    """Encode a figure as PNG and PDF."""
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
    """Make an animation's files, or record the error if its episode cannot be played."""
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
    """Return a digest of the drawing code and its versions. A change in it redraws everything."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return _digest(
        b"".join([*sources, f"{version('stepstones')} {matplotlib.__version__}".encode()])
    )
