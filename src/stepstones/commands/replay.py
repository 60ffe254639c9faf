"""`stepstones replay`: shows an episode of a run's champion, in a window or as a GIF."""

import contextlib
import os
from argparse import Namespace
from pathlib import Path

from stepstones.analysis.pictures.replay import Replay
from stepstones.commands.evaluate import chosen_env
from stepstones.envs.window import Window
from stepstones.errors import UserError
from stepstones.runs import files
from stepstones.runs.stored import Run, chosen_genome
from stepstones.sweeps.notices import compile_notice


def main(arguments: Namespace) -> int:
    out = None if arguments.out is None else Path(arguments.out).expanduser()
    if out and (out.suffix.lower() != ".gif" or out.is_dir()):
        raise UserError(f"--out must name a .gif file, not {arguments.out!r}")
    run = Run(arguments.folder)
    genome = chosen_genome(run, arguments.cell, arguments.front)
    env = chosen_env(run, arguments)
    with compile_notice():
        episode = Replay(genome, env, arguments.seed)
        if out:
            gif = episode.gif(arguments.seconds)
            out.parent.mkdir(parents=True, exist_ok=True)
            files.write(out, gif)
        else:
            _show(episode, arguments.seconds, f"{env.name}: {run.summary['variant']}")
    if episode.ended:
        print(f"{env.name}: {episode.objective:.2f} in this episode")
    else:
        print(f"{env.name}: stopped before the episode's end; --seconds sets how much is shown")
    if out:
        print(f"Wrote {out}")
    return 0


def _show(episode: Replay, seconds: float, title: str) -> None:
    """Play up to `seconds` of the episode in a window."""
    _require_screen()
    with contextlib.closing(episode.frames(seconds)) as frames:
        first = next(frames)
        with contextlib.closing(Window(title, episode.frames_per_second)) as window:
            if window.show(first):
                all(map(window.show, frames))  # Until the viewer closes the window.


def _require_screen() -> None:
    """Raise a UserError if there is no display on which to open a window."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    with contextlib.suppress(pygame.error):
        pygame.display.init()
        # Without a screen, SDL quietly falls back on one of these.
        unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        if not unseen or os.environ.get("SDL_VIDEODRIVER"):
            return
    raise UserError("there is no screen for a window; add --out FILE.gif")
