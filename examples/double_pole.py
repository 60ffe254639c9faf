"""Double pole balancing without velocities, the classic test of NEAT, as a `stepstones.Simulation`.

Two poles stand on one cart. The policy sees their angles but not how fast they move, so it needs a
memory. The equations are Wieland's (1991). `docs/tutorials/double_pole.md` explains each part. To
search it, run this in the repository's root:

    stepstones run env=simulation env.id=examples.double_pole:double_pole algorithm.recurrent=true
"""

from math import cos, radians, sin

import numpy as np
from gymnasium.spaces import Box
from PIL import Image, ImageDraw

import stepstones

GRAVITY, CART_MASS, HINGE_FRICTION = 9.8, 1.0, 2e-6
POLES = ((0.1, 0.5), (0.01, 0.05))  # Each pole's mass (kg) and half its length (m).
TRACK, FALLEN = 2.4, radians(36)  # The limits of the cart's position and a pole's angle.


def rates(state, force, out):
    """Write the time derivative of each entry of `state` into `out`."""
    mass = CART_MASS
    for pole, (weight, half) in enumerate(POLES):
        angle, spin = state[2 + 2 * pole], state[3 + 2 * pole]
        pull = GRAVITY * sin(angle) - HINGE_FRICTION * spin / (weight * half)
        force += weight * (half * spin**2 * sin(angle) - 0.75 * cos(angle) * pull)
        mass += weight * (1 - 0.75 * cos(angle) ** 2)
        out[2 + 2 * pole], out[3 + 2 * pole] = spin, pull
    out[0], out[1] = state[1], force / mass
    for pole, (_, half) in enumerate(POLES):
        out[3 + 2 * pole] = 0.75 * (out[3 + 2 * pole] - out[1] * cos(state[2 + 2 * pole])) / half


def reset(state, rng):
    state[2] = radians(4.5)


def step(state, action, rng):
    point, slope, total = np.zeros((3, 6))
    for _ in range(2):  # Two Runge-Kutta steps of 0.01 s.
        for ahead, share in ((0.0, 1 / 6), (0.005, 1 / 3), (0.005, 1 / 3), (0.01, 1 / 6)):
            for i in range(6):
                point[i] = state[i] + ahead * slope[i]
            rates(point, action[0], slope)
            for i in range(6):
                total[i] += share * slope[i]
        for i in range(6):
            state[i], total[i] = state[i] + 0.01 * total[i], 0.0
    return 1.0, abs(state[0]) > TRACK or max(abs(state[2]), abs(state[4])) > FALLEN


def observe(state, out):
    out[0], out[1], out[2] = state[0], state[2], state[4]


def draw(state):
    image = Image.new("RGB", (1200, 360), "white")
    pen, scale = ImageDraw.Draw(image), 230  # Pixels per metre.
    x, y = 600 + scale * state[0], 280
    pen.line([600 - scale * TRACK, y + 40, 600 + scale * TRACK, y + 40], "#999999", 4)
    pen.rectangle([x - 50, y, x + 50, y + 36], "#222222")
    for angle, (_, half), colour in zip(state[2::2], POLES, ("#0072b2", "#e69f00"), strict=True):
        length = 2 * half * scale
        pen.line([x, y, x + length * sin(angle), y - length * cos(angle)], colour, 10)
    return np.array(image.reduce(2))


limits = np.float32([TRACK, FALLEN, FALLEN])
double_pole = stepstones.Simulation(
    reset,
    step,
    observe,
    state_size=6,
    observation_space=Box(-limits, limits),
    action_space=Box(-10, 10, (1,)),  # The force on the cart, in newtons.
    max_steps=100_000,  # 33 simulated minutes.
    target=100_000,
    floor=0,
    noisy=False,
    measures={"cart": 0, "long_pole": 2},
    axes={"cart": {"low": -TRACK, "high": TRACK}, "long_pole": {"low": -FALLEN, "high": FALLEN}},
    draw=draw,
    name="double_pole",
)
