import json

import numpy as np
import pytest
from PIL import Image, ImageSequence

import stepstones
from stepstones.analysis.pictures.replay import Replay
from stepstones.envs.window import Window
from stepstones.runs.retest import stored_env

STEPS = 25


def tiny_run(folder, **settings):
    return stepstones.run(population=20, generations=2, jobs=1, output=str(folder), **settings)


@pytest.fixture(scope="module")
def maze(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("maze"), env={"name": "maze_hard", "max_steps": STEPS})


@pytest.fixture(scope="module")
def keepaway(tmp_path_factory):
    holdout = {"selection_episodes": 1, "test_episodes": 2, "map_episodes": 1}
    env = {"name": "keepaway_3v2", "max_seconds": 3}
    return tiny_run(tmp_path_factory.mktemp("keepaway"), env=env, episodes=1, holdout=holdout)


def milliseconds(path):
    """How long a GIF plays, less its pause at the end."""
    with Image.open(path) as gif:
        return sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif)) - 1000


def test_a_champion_plays_to_a_gif_in_real_time(maze, cli, tmp_path):
    code, out, _ = cli("replay", maze.folder, "--out", "new/champion.gif")
    assert code == 0
    assert f"{maze.summary['holdout_objective']:.2f} in this episode" in out
    assert milliseconds(tmp_path / "new/champion.gif") == STEPS * 20


def test_an_elite_ends_where_the_map_says(maze, cli):
    elite = maze.elites.loc[maze.elites["objective"].idxmin()]
    cell = int(elite["cell"])
    path = Replay(maze.elite(cell), stored_env(maze)).path()
    np.testing.assert_allclose(path[-1], elite[["x", "y"]], atol=1e-3)
    out = cli("replay", maze.folder, "--cell", cell, "--out", "elite.gif")[1]
    assert f"{elite['objective']:.2f} in this episode" in out


def test_keepaway_shows_every_cycle_of_the_episode_that_evaluate_plays(keepaway, cli):
    run = keepaway
    played = cli("evaluate", run.folder, "--episodes", 1, "--seed", 3, "--json")[1]
    held = json.loads(played)["objective"]
    assert f"{held:.2f} in" in cli("replay", run.folder, "--seed", 3, "--out", "all.gif")[1]
    assert milliseconds("all.gif") == round(1000 * held) - 100
    assert "stopped before" in cli("replay", run.folder, "--seconds", 1, "--out", "part.gif")[1]
    assert milliseconds("part.gif") == 900


@pytest.mark.parametrize(("closed_at", "expected"), [(None, STEPS + 1), (3, 3)])
def test_a_window_shows_frames_until_it_is_closed(maze, cli, monkeypatch, closed_at, expected):
    shown, show = [], Window.show

    def counted(window, frame):
        shown.append(frame)
        return show(window, frame) and len(shown) != closed_at

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(Window, "show", counted)
    assert cli("replay", maze.folder)[0] == 0
    assert len(shown) == expected


def test_without_a_screen_it_asks_for_a_file(maze, cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "absent")
    monkeypatch.setattr("pygame.display.get_driver", lambda: "offscreen")
    monkeypatch.setattr("pygame.display.init", lambda: monkeypatch.delenv("SDL_VIDEODRIVER"))
    assert cli("replay", maze.folder)[::2] == (
        1,
        "error: there is no screen for a window; add --out FILE.gif\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "film.mp4"], "must name a .gif file"),
        (["--cell", "-1"], "has no elite"),
        (["--seconds", "0"], "seconds must be a positive number"),
        (["--seconds", "nan"], "seconds must be a positive number"),
        (["--seed", "-1"], "seed must be a whole number"),
        (["--env", "keepaway_3v2"], "does not fit"),
    ],
)
def test_bad_arguments_are_refused(maze, cli, tmp_path, arguments, message):
    code, _, err = cli("replay", maze.folder, "--out", "film.gif", *arguments)
    assert code == 1
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seconds", [9, 2, 0.9])
def test_a_film_has_the_ending_and_the_clock_of_its_pictures(keepaway, seconds):
    replay = Replay(keepaway.champion, stored_env(keepaway))
    layout = replay.film(seconds, 10).layout
    assert replay.ended and replay.objective == pytest.approx(3)
    assert (layout["steps"][0], layout["steps"][-1]) == (1, round(10 * replay.objective))
    assert bool(layout["skipped"]) == (seconds < 1) == (max(np.diff(layout["steps"])) > 2)
