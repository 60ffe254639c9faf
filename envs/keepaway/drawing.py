"""Draws a game of Keep-away, with x to the right and y upward."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, OUTCOMES, REACH
from stepstones.envs.window import Frame

if TYPE_CHECKING:
    from PIL import ImageDraw, ImageFont

_WIDTH = 480  # In pixels, as are the next four sizes.
_HEADER = 32
_BALL_RADIUS = 4.5
_PLAYER_RADIUS = 8.0
_HEADING_LINE = 16.0  # The length of the line that shows a player's heading.
_OVERSAMPLING = 2  # Pillow draws hard edges, so pictures are drawn large and shrunk.
_VIEW = 1.36  # The picture's width in sides of the field, enough for the takers' start.

_SURROUND, _GRASS, _INK, _BANNER = "#25573a", "#35784f", "#10201a", "#16291f"
_WHITE, _KEEPER, _TAKER = "#ffffff", "#6ec1ff", "#ff9538"
_ENDINGS = {"taken": "ball taken", "out": "ball out", "timeout": "time up"}


@functools.cache
def _font(size: int) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    return ImageFont.load_default(size * _OVERSAMPLING)


class _Pen:
    """A wrapper of Pillow's drawing calls that takes points as x + iy, in final-image pixels."""

    def __init__(self, canvas: "ImageDraw.ImageDraw") -> None:
        self._canvas = canvas

    def box(self, low: complex, high: complex, fill: str, outline: str | None = None) -> None:
        self._canvas.rectangle(self._pixels(low, high), fill, outline, 2 * _OVERSAMPLING)

    def disc(self, centre: complex, radius: float, fill: str | None, outline: str) -> None:
        corner = complex(radius, radius)
        bounds = self._pixels(centre - corner, centre + corner)
        self._canvas.ellipse(bounds, fill, outline, _OVERSAMPLING)

    def line(self, points: list[complex], colour: str, width: int) -> None:
        self._canvas.line(self._pixels(*points), colour, width * _OVERSAMPLING)

    def text(self, point: complex, words: str, colour: str, size: int, anchor: str = "mm") -> None:
        self._canvas.text(self._pixels(point)[0], words, colour, _font(size), anchor)

    @staticmethod
    def _pixels(*points: complex) -> list[tuple[float, float]]:
        return [(point.real * _OVERSAMPLING, point.imag * _OVERSAMPLING) for point in points]


def _draw_play(pen: _Pen, game: np.void) -> None:
    """Draw the field, the ball with its trail, and the players."""
    scale = _WIDTH / (_VIEW * 2 * game["half_side"])
    centre = complex(_WIDTH / 2, _HEADER + _WIDTH / 2)
    corner = scale * game["half_side"] * (1 + 1j)
    pen.box(centre - corner, centre + corner, _GRASS, _WHITE)

    *players, ball = game["bodies"][: game["players"] + 1]
    trail = [ball["position"], *game["ball_trail"][: game["trail_length"]]]
    pen.line([centre + scale * point.conjugate() for point in trail], _WHITE, 1)
    for index, player in enumerate(players):
        place = centre + scale * player["position"].conjugate()
        is_keeper = index < game["keepers"]
        colour = _KEEPER if is_keeper else _TAKER
        if abs(ball["position"] - player["position"]) < REACH:
            pen.disc(place, scale * REACH, None, colour)
        pen.line([place, place + _HEADING_LINE * player["heading"].conjugate()], colour, 3)
        pen.disc(place, _PLAYER_RADIUS, colour, _INK)
        if is_keeper:
            pen.text(place, str(index), _INK, 11)
    pen.disc(centre + scale * ball["position"].conjugate(), _BALL_RADIUS, _WHITE, _INK)


def _draw_header(pen: _Pen, game: np.void) -> None:
    """Draw the banner: the teams' colours, the clock, and the passes so far or the outcome."""
    middle = 0.5j * _HEADER
    pen.box(0j, complex(_WIDTH, _HEADER), _BANNER)
    pen.text(10 + middle, "keepers", _KEEPER, 15, "lm")
    pen.text(75 + middle, "takers", _TAKER, 15, "lm")
    pen.text(_WIDTH / 2 + middle, f"{game['cycles'] / CYCLES_PER_SECOND:.1f} s", _WHITE, 18)
    outcome = OUTCOMES[game["outcome"]]
    status = _ENDINGS[outcome] if outcome else f"passes: {game['tally']['passes']}"
    pen.text(_WIDTH - 10 + middle, status, _WHITE, 15, "rm")


def draw(game: np.void) -> Frame:
    """Return a (512, 480, 3) picture of a game. A ring marks each player who can kick the ball."""
    from PIL import Image, ImageDraw

    size = (_WIDTH * _OVERSAMPLING, (_HEADER + _WIDTH) * _OVERSAMPLING)
    image = Image.new("RGB", size, _SURROUND)
    pen = _Pen(ImageDraw.Draw(image))
    _draw_play(pen, game)
    _draw_header(pen, game)
    return np.array(image.reduce(_OVERSAMPLING))
