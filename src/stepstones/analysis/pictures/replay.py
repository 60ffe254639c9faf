"""Plays an episode of a stored genome, and turns it into frames or a GIF."""

import contextlib
import io
import itertools
import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stepstones.errors import UserError
from stepstones.runs.episode import Episode

Frame = NDArray[np.uint8]

MOST_GIF_FRAMES = 5000  # Pillow holds them all in memory.
_PALETTE_FRAMES = 30  # A GIF's palette is chosen from its first frame and this one.
_PAUSE_MILLISECONDS = 1000  # The pause on the last frame, and where play is skipped.
_SHEET_COLUMNS = 12


class Film(NamedTuple):
    """An animation for a page: a GIF, and a sheet of its frames that a reader can step through.

    Attributes:
        gif: The content of the GIF file.
        sheet: The content of a PNG file that has all the frames, in rows.
        layout: What the page needs to play the sheet. It has the sheet's number of `columns`, a
            frame's `size` in pixels, each frame's tick in `steps`, and the ticks a second as
            `rate`. `skipped` is the start and end of any play that is left out, in seconds.
    """

    gif: bytes
    sheet: bytes
    layout: dict[str, Any]


class Replay(Episode):
    """An episode that can be drawn.

    Its time is counted in ticks. A tick is one step, unless the environment gives several frames
    for a step. In that case each frame shows the end of one tick, and the first is tick 1.
    """

    frames_per_second = math.nan  # Known from the first frame on.

    def frames(self, seconds: float, fastest: float = 50) -> Generator[Frame, None, None]:
        """Yield the first `seconds` as (height, width, 3) frames, at most `fastest` a second."""
        if not 0 < seconds < math.inf:
            raise UserError(f"seconds must be a positive number, not {seconds}")
        with self._drawing(fastest) as env:
            moments = (moment for _ in self.steps(env) for moment in self._ticks_of_step(env))
            for index, (tick, frame) in enumerate(moments):
                if index >= seconds * self._rate:
                    self.ended = False
                    return
                if index % self._stride == 0 or self.ended:
                    self._ticks.append(tick)
                    yield self._picture(env, frame)

    def gif(self, seconds: float, fastest: float = 50) -> bytes:
        """Return `frames` as a GIF that loops in real time, with a pause at the end."""
        with contextlib.closing(self.frames(seconds, fastest)) as frames:
            return self._gif(self._images(frames))

    def film(self, seconds: float, fastest: float) -> Film:
        """Return an animation of about `seconds` × `fastest` frames, which includes the ending.

        An episode of up to twice `seconds` is shown whole, at a lower frame rate if necessary. A
        longer one is cut to its start, for a third of `seconds`, and its end, for two thirds.
        """
        opening, ending = self._opening_and_ending(seconds, fastest)
        self._ticks = [tick for tick, _ in opening + ending]
        images = self._images(frame for _, frame in opening + ending)
        (width, height), columns = images[0].size, min(len(images), _SHEET_COLUMNS)
        sheet = Image.new("P", (width * columns, height * math.ceil(len(images) / columns)))
        sheet.putpalette(images[0].getpalette() or [])
        for index, image in enumerate(images):
            sheet.paste(image, (index % columns * width, index // columns * height))
        sheet.save(file := io.BytesIO(), "PNG", compress_level=2)
        layout = {
            "columns": columns,
            "size": (width, height),
            "steps": self._ticks,
            "rate": self._rate,
            "skipped": [opening[-1][0] / self._rate, ending[0][0] / self._rate] if ending else [],
        }
        return Film(self._gif(images), file.getvalue(), layout)

    def _opening_and_ending(
        self, seconds: float, fastest: float
    ) -> tuple[list[tuple[int, Frame]], list[tuple[int, Frame]]]:
        """Return the (tick, frame) pairs before the skipped play, and those after it.

        If nothing is skipped, the second list is empty.
        """
        with contextlib.closing(self._settings.make()) as env:  # A first pass finds its length.
            ((steps, (_, info)),) = deque(enumerate(self.steps(env)), maxlen=1)
        cycles = info.get("cycles", steps)
        with self._drawing(fastest) as env:
            room, opening = seconds * self._rate, list[tuple[int, Frame]]()
            ending = deque[tuple[int, Frame]](maxlen=math.ceil(room / self._stride))
            kept: list[tuple[int, Frame]] | deque[tuple[int, Frame]] = opening
            for step, _ in enumerate(self.steps(env)):
                if step == 0:
                    ticks = int(steps if self._settings.frames(env) is None else cycles)
                    is_whole = ticks <= 2 * room
                    stride = self._stride * (2 if room < ticks <= 2 * room else 1)
                    resume = 0 if is_whole else steps * (1 - 2 / 3 * room / ticks)
                if self._tick >= room / 3 and step < resume and not self.ended:
                    kept = ending
                    continue
                for tick, frame in self._ticks_of_step(env):
                    if tick % stride == 0 or self.ended or not kept:
                        kept.append((tick, self._picture(env, frame)))
            missed = max(ticks - self._tick, 0)
        return opening, [(tick + missed, frame) for tick, frame in ending]

    def _drawing(self, fastest: float) -> "contextlib.closing[Any]":
        """Make the environment in `rgb_array` mode, and reset the frame rate and tick counter."""
        env = self._settings.make("rgb_array")
        self._rate: float = env.metadata.get("render_fps") or 30
        self._stride = math.ceil(self._rate / fastest)
        self.frames_per_second = self._rate / self._stride
        self._tick, self._ticks = -1, list[int]()
        return contextlib.closing(env)

    def _ticks_of_step(self, env: Any) -> Iterator[tuple[int, Frame | None]]:
        """Yield each tick of the last step, with its frame if the environment has drawn that."""
        frames = self._settings.frames(env)
        for frame in [None] if frames is None else frames:
            self._tick = max(self._tick + 1, int(frames is not None))
            yield self._tick, frame

    def _picture(self, env: Any, frame: Frame | None) -> Frame:
        """Return a copy of `frame`, or render the environment if `frame` is None."""
        picture = env.render() if frame is None else frame
        if np.ndim(picture) != 3:
            raise UserError(f"env {self._settings.name} draws no pictures")
        return np.array(picture)  # An environment may draw the next frame in the same array.

    def _images(self, frames: Iterable[Frame]) -> list[Image.Image]:
        """Return the frames as images that all have one palette."""
        frames = iter(frames)
        opening = list(itertools.islice(frames, _PALETTE_FRAMES))
        palette = _palette(np.vstack([opening[0], opening[-1]])[..., :3])
        images = [
            Image.fromarray(frame[..., :3]).quantize(palette=palette, dither=Image.Dither.NONE)
            for frame in itertools.islice(itertools.chain(opening, frames), MOST_GIF_FRAMES + 1)
        ]
        if len(images) > MOST_GIF_FRAMES:
            longest = math.floor(MOST_GIF_FRAMES / self.frames_per_second)
            raise UserError(f"a GIF may show at most {longest} seconds of this environment")
        return images

    def _gif(self, images: list[Image.Image]) -> bytes:
        """Encode the images as a looping GIF, timed by the ticks at which they were taken."""
        # A GIF counts in hundredths of a second, and viewers slow down a frame of under two.
        gaps = 10 * np.diff(np.round(100 * np.array(self._ticks) / self._rate))
        file = io.BytesIO()
        images[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=images[1:],
            duration=[*gaps.clip(20, _PAUSE_MILLISECONDS).tolist(), _PAUSE_MILLISECONDS],
            loop=0,
            optimize=False,
        )
        return file.getvalue()


def _palette(sample: Frame) -> Image.Image:
    """Return a palette of the sample's main colours, and evenly spread ones for later frames."""
    main = Image.fromarray(sample).quantize(128, Image.Quantize.MAXCOVERAGE).getpalette() or []
    spread = itertools.chain(*itertools.product((0, 64, 128, 191, 255), repeat=3))
    palette = Image.new("P", (1, 1))
    palette.putpalette([*main[: 3 * 128], *spread])
    return palette
