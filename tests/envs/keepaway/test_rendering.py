"""Frames, and the window."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_equal

from stepstones.envs import keepaway_v0

TASK = "stepstones/Keepaway-3v2-v0"
SHORT = {"max_seconds": 2.5}


def episode_frames(env):
    env.reset(seed=1)
    frames, info = list(env.unwrapped.frames()), {}
    while "cycles" not in info:
        *_, info = env.step(1)
        frames += env.unwrapped.frames()
    return frames, info


@pytest.mark.parametrize("task", [TASK, "stepstones/KeepawayRoboCup-3v2-v0"])
def test_frames_show_every_cycle_and_leave_play_unchanged(task):
    env = gym.make(task, render_mode="rgb_array", **SHORT)
    frames, info = episode_frames(env)
    assert len({frame.tobytes() for frame in frames}) == len(frames) == info["cycles"]
    assert {(frame.shape, frame.dtype.name) for frame in frames} == {((512, 480, 3), "uint8")}
    assert_equal(frames[-1], env.render())

    unseen, unseen_info = gym.make(task, **SHORT), {}
    unseen.reset(seed=1)
    while "cycles" not in unseen_info:
        *_, unseen_info = unseen.step(1)
    assert_equal(unseen_info, info)
    with pytest.raises(ValueError, match="needs render_mode"):
        unseen.unwrapped.frames()


@pytest.mark.parametrize("side", [20, 40])
def test_takers_and_ball_are_drawn_where_they_are(side):
    env = keepaway_v0.env(takers=1, field_size=side, render_mode="rgb_array")
    env.reset(seed=0)
    pitch, state = env.render()[32:], env.state()
    for (x, y), colour in ((state[18:20], (255, 149, 56)), (state[-4:-2], (255, 255, 255))):
        row, column = 240 + np.array([-y, x]) * 480 / 1.36
        assert tuple(pitch[int(row), int(column)]) == colour


def test_the_vector_form_renders_each_slot():
    envs, env = (
        gym.make_vec(TASK, 2, render_mode="rgb_array"),
        gym.make(TASK, render_mode="rgb_array"),
    )
    envs.reset(seed=0)
    for seed, frame in enumerate(envs.render()):
        env.reset(seed=seed)
        assert_equal(frame, env.render())


def test_human_mode_shows_every_cycle_until_the_window_is_closed(monkeypatch):
    shown, limit = [], 1000

    def show(window, frame):
        shown.append(frame)
        return len(shown) < limit

    monkeypatch.setattr("stepstones.envs.window.Window.show", show)
    frames, _ = episode_frames(gym.make(TASK, render_mode="human", **SHORT))
    assert np.array_equal(shown, frames)
    shown, limit = [], 3
    episode_frames(gym.make(TASK, render_mode="human", **SHORT))
    assert len(shown) == 3


def test_human_mode_opens_and_closes_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    env = gym.make(TASK, render_mode="human", max_seconds=0.2)
    env.reset(seed=0)
    assert env.render() is None
    screen = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert_equal(screen, list(env.unwrapped.frames())[-1])
    env.close()
    assert not pygame.display.get_init()
