"""Gymnasium's CartPole-v1, Acrobot-v1 and Pendulum-v1, each written as a `stepstones.Simulation`.

The equations and constants are those that Gymnasium documents. CartPole's come from Barto, Sutton &
Anderson (1983), and Acrobot's from Sutton & Barto's book. Pendulum is a rod on a pivot. A seed
gives the same episode here as in Gymnasium. To search one, run this in the repository's root:

    stepstones run env=simulation env.id=examples.classic_control:acrobot
"""

from math import cos, pi, radians, sin

import numpy as np
from gymnasium.spaces import Box, Discrete

import stepstones

# CartPole: a pole of 0.1 kg and 1 m, on a cart of 1 kg. The observation is the whole state.


def cartpole_reset(state, rng):
    state[:] = rng.uniform(-0.05, 0.05, 4)


def cartpole_step(state, action, rng):
    x, speed, angle, spin = state
    push = ((10.0 if action == 1 else -10.0) + 0.05 * spin**2 * sin(angle)) / 1.1
    turn = (9.8 * sin(angle) - cos(angle) * push) / (0.5 * (4 / 3 - 0.1 * cos(angle) ** 2 / 1.1))
    state[0], state[1] = x + 0.02 * speed, speed + 0.02 * (push - 0.05 * turn * cos(angle) / 1.1)
    state[2], state[3] = angle + 0.02 * spin, spin + 0.02 * turn
    return 1.0, abs(state[0]) > 2.4 or abs(state[2]) > radians(12)


high = np.float32([4.8, np.inf, radians(24), np.inf])
cartpole = stepstones.Simulation(
    cartpole_reset,
    cartpole_step,
    state_size=4,
    observation_space=Box(-high, high),
    action_space=Discrete(2),
    max_steps=500,
    name="cartpole",
)

# Acrobot: two links of 1 kg and 1 m. The state is their angles, then their angular velocities.


def acrobot_reset(state, rng):
    state[:] = rng.uniform(-0.1, 0.1, 4).astype(np.float32)


def acrobot_rates(point, torque):
    """Return the time derivatives of the two angles and the two angular velocities in `point`."""
    upper, lower, upper_spin, lower_spin = point
    inertia, coupling = 3.5 + cos(lower), 1.25 + 0.5 * cos(lower)
    lower_weight = 4.9 * sin(upper + lower)
    swing = -0.5 * sin(lower) * lower_spin * (lower_spin + 2 * upper_spin)
    load = swing + 14.7 * sin(upper) + lower_weight
    drive = torque + coupling / inertia * load - 0.5 * upper_spin**2 * sin(lower) - lower_weight
    lower_turn = drive / (1.25 - coupling**2 / inertia)
    return upper_spin, lower_spin, -(coupling * lower_turn + load) / inertia, lower_turn


def moved(point, rates, seconds):
    """Return `point` after it has changed at `rates` for `seconds`."""
    (a, b, c, d), (da, db, dc, dd) = point, rates
    return a + seconds * da, b + seconds * db, c + seconds * dc, d + seconds * dd


def acrobot_step(state, action, rng):
    start, torque = (state[0], state[1], state[2], state[3]), action - 1.0
    first = acrobot_rates(start, torque)  # One Runge-Kutta step of 0.2 s.
    second = acrobot_rates(moved(start, first, 0.1), torque)
    third = acrobot_rates(moved(start, second, 0.1), torque)
    fourth = acrobot_rates(moved(start, third, 0.2), torque)
    for i in range(4):
        state[i] += 0.2 / 6 * (first[i] + 2 * second[i] + 2 * third[i] + fourth[i])
    state[0], state[1] = (state[0] + pi) % (2 * pi) - pi, (state[1] + pi) % (2 * pi) - pi
    state[2], state[3] = min(max(state[2], -4 * pi), 4 * pi), min(max(state[3], -9 * pi), 9 * pi)
    is_up = -cos(state[0]) - cos(state[0] + state[1]) > 1
    return 0.0 if is_up else -1.0, is_up


def acrobot_observe(state, out):
    out[0], out[1], out[2], out[3] = cos(state[0]), sin(state[0]), cos(state[1]), sin(state[1])
    out[4], out[5] = state[2], state[3]


high = np.float32([1, 1, 1, 1, 4 * pi, 9 * pi])
acrobot = stepstones.Simulation(
    acrobot_reset,
    acrobot_step,
    acrobot_observe,
    state_size=4,
    observation_space=Box(-high, high),
    action_space=Discrete(3),
    max_steps=500,
    name="acrobot",
)

# Pendulum: a rod of 1 kg and 1 m. The state is its angle from upright and its angular velocity.


def pendulum_reset(state, rng):
    state[:] = rng.uniform([-pi, -1], [pi, 1])


def pendulum_step(state, action, rng):
    angle, spin = state[0], state[1]
    cost = ((angle + pi) % (2 * pi) - pi) ** 2 + 0.1 * spin**2 + 0.001 * action[0] ** 2
    state[1] = min(max(spin + 0.05 * (15 * sin(angle) + 3 * action[0]), -8.0), 8.0)
    state[0] = angle + 0.05 * state[1]
    return -cost, False


def pendulum_observe(state, out):
    out[0], out[1], out[2] = cos(state[0]), sin(state[0]), state[1]


high = np.float32([1, 1, 8])
pendulum = stepstones.Simulation(
    pendulum_reset,
    pendulum_step,
    pendulum_observe,
    state_size=2,
    observation_space=Box(-high, high),
    action_space=Box(-2, 2, (1,)),
    max_steps=200,
    name="pendulum",
)
