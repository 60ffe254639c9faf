"""Plays a stored genome's episode as pictures."""

import contextlib
import io
import itertools
import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stepstones.errors import UserError
from stepstones.runs.episode import Episode

Frame = NDArray[np.uint8]

MOST_GIF_FRAMES = 5000  # Pillow holds them all in memory.
_PALETTE_FRAMES = 30  # A GIF's colours are chosen from its opening.
_LAST_FRAME_MILLISECONDS = 1000
_SHEET_COLUMNS = 12


class Film(NamedTuple):
    """An animation for a page: a GIF, and a sheet of frames that a reader can step through."""

    gif: bytes
    sheet: bytes  # A PNG, with the frames in rows.
    layout: dict[
        str, Any
    ]  # The `columns`, each frame's `size`, and its `steps`, at `rate` a second.


class Replay(Episode):
    """An episode that can be drawn."""

    frames_per_second = math.nan  # Known from the first frame on.

    def frames(self, seconds: float, fastest: float = 50) -> Generator[Frame, None, None]:
        """(height, width, 3) pictures of at most `seconds` of play, `fastest` a second or fewer."""
        if not 0 < seconds < math.inf:
            raise UserError(f"seconds must be a positive number, not {seconds}")
        with contextlib.closing(self._settings.make("rgb_array")) as env:
            rate = env.metadata.get("render_fps") or 30
            stride = math.ceil(rate / fastest)
            self.frames_per_second, self._rate, self._steps = rate / stride, rate, list[int]()
            moments = (
                frame for _ in self.steps(env) for frame in self._settings.frames(env) or [None]
            )
            for index, frame in enumerate(moments):
                if index >= seconds * rate:
                    self.ended = False
                    return
                if index % stride == 0 or self.ended:
                    picture: Any = env.render() if frame is None else frame
                    if np.ndim(picture) != 3:
                        raise UserError(f"env {self._settings.name} draws no pictures")
                    self._steps.append(index)
                    yield picture

    def gif(self, seconds: float, fastest: float = 50) -> bytes:
        """`frames` as a GIF that loops in real time, with a pause at the end."""
        return self._gif(self._images(seconds, fastest))

    def film(self, seconds: float, fastest: float) -> Film:
        """`frames`, for a page."""
        images = self._images(seconds, fastest)
        (width, height), columns = images[0].size, min(len(images), _SHEET_COLUMNS)
        sheet = Image.new("P", (width * columns, height * math.ceil(len(images) / columns)))
        sheet.putpalette(images[0].getpalette() or [])
        for index, image in enumerate(images):
            sheet.paste(image, (index % columns * width, index // columns * height))
        sheet.save(file := io.BytesIO(), "PNG", compress_level=2)
        layout = {
            "columns": columns,
            "size": (width, height),
            "steps": self._steps,
            "rate": self._rate,
        }
        return Film(self._gif(images), file.getvalue(), layout)

    def _images(self, seconds: float, fastest: float) -> list[Image.Image]:
        """All with one palette."""
        with contextlib.closing(self.frames(seconds, fastest)) as frames:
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
        # A GIF counts in hundredths of a second.
        ends = np.round(100 * np.arange(len(images)) / self.frames_per_second)
        durations = [*(10 * np.diff(ends)).tolist(), _LAST_FRAME_MILLISECONDS]
        file = io.BytesIO()
        images[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=images[1:],
            duration=durations,
            loop=0,
            optimize=False,
        )
        return file.getvalue()


def _palette(sample: Frame) -> Image.Image:
    """The sample's main colours, and an even spread of others for whatever appears later."""
    main = Image.fromarray(sample).quantize(128, Image.Quantize.MAXCOVERAGE).getpalette() or []
    spread = itertools.chain(*itertools.product((0, 64, 128, 191, 255), repeat=3))
    palette = Image.new("P", (1, 1))
    palette.putpalette([*main[: 3 * 128], *spread])
    return palette
