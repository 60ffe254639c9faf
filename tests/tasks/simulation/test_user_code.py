"""What a user's functions may read, that a change to it counts, and the errors that they get."""

import dataclasses
import functools
import inspect
import math
import random
import types
from random import random as unseeded

import numba
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Discrete, MultiBinary

import stepstones
from stepstones import UserError
from stepstones.tasks.simulation.freezing import Snapshot

GAIN, TABLE, LIST = 1.0, np.array([10.0, 20.0]), [1.0]
physics = types.ModuleType("physics")
physics.offset = 100.0


@dataclasses.dataclass
class Body:
    mass: float = 1000.0

    @property
    def sides(self):
        return np.ones(2), 2 * self.mass


BODY = Body()


def idle(state, rng):
    pass


def rest(state, action, rng):
    return 0.0, False


def simulation(step=rest, reset=idle, observe=None, **arguments):
    spaces = {"observation_space": Box(-9, 9, (1,)), "action_space": Discrete(2)}
    arguments = spaces | {"state_size": 2, "max_steps": 5} | arguments
    return stepstones.Simulation(reset, step, observe, **arguments)


def play(envs, seed=0):
    policy = stepstones.MlpPolicy([np.zeros(stepstones.MlpPolicy.weight_count((1, 2)))], (1, 2))
    return envs.play(policy.controller(16), np.array([seed]))


@numba.njit
def decorated():
    return GAIN


def helper(scale=1.0):
    return scale * TABLE[1]


def test_every_change_counts_from_the_next_episode(monkeypatch):
    enclosed = 0.25

    def step(state, action, rng):
        return decorated() + helper() + physics.offset + BODY.mass + enclosed, True

    made = simulation(step)
    env, envs = made.make(), made.make_vec()

    def rewards():
        env.reset()
        fresh = made.make()
        fresh.reset()
        return {env.step(0)[1], fresh.step(0)[1], play(envs).returns[0, 0]}

    assert rewards() == {1121.25} and decorated() == 1
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    assert rewards() == {1122.25}
    monkeypatch.setitem(globals(), "TABLE", table := TABLE.copy())
    assert rewards() == {1122.25}
    table[1] = 30
    assert rewards() == {1132.25}
    monkeypatch.setattr(physics, "offset", 200.0)
    assert rewards() == {1232.25}
    enclosed = 0.5
    assert rewards() == {1232.5}
    monkeypatch.setitem(globals(), "helper", lambda: 40.0)
    assert rewards() == {1242.5}


def test_the_other_kinds_of_change_are_seen(monkeypatch):
    pair = (helper, (np.zeros(1),))

    def step(state, action, rng):
        return sum(BODY.mass + BODY.sides[1] + pair[0]() + math.pi * GAIN for _ in range(2)), True

    for name, change in [
        ("BODY.mass", lambda: monkeypatch.setattr(BODY, "mass", 1.0)),
        ("helper", lambda: monkeypatch.setattr(helper, "__defaults__", (2.0,))),
        ("helper", lambda: monkeypatch.setattr(helper, "__code__", (lambda x: x).__code__)),
        ("pair", lambda: pair[1][0].fill(1)),
        ("GAIN", lambda: monkeypatch.setitem(globals(), "GAIN", 1)),
    ]:
        before, after = Snapshot(lambda copy: copy), Snapshot(lambda copy: copy)
        before.function(step)
        assert before.changed() is None
        change()
        after.function(step)
        assert before.changed() == name and before.key != after.key


def test_a_reset_may_not_change_what_compiled_code_reads():
    wind = np.zeros(1)

    def reset(state, rng):
        wind[0] = rng.random()

    made = simulation(lambda state, action, rng: (wind[0], False), reset)
    with pytest.raises(UserError, match=r"reset\(\) changed wind, .* in the state"):
        made.make().reset(seed=0)


def reads_a_list(state, action, rng):
    return LIST[0], False  # Here.


def draws_from_numpy(state, action, rng):
    return np.random.normal(), False  # Here.


def draws_from_python(state, action, rng):
    return random.random() + unseeded(), False  # Here.


def asks_too_much(state, action, rng):
    return rng.choice(3), False  # Here.


def asks_the_user(value):
    return float(input("Gravity? "))  # Here.


def calls_a_bad_helper(state, action, rng):
    return asks_the_user(state[0]), False


def writes_a_constant(state, action, rng):
    TABLE[0] = 1  # Here.
    return 0.0, False


def misspells(state, action, rng):
    return GIAN, False  # Here.  # noqa: F821


def imports(state, action, rng):
    import math  # Here.

    return math.pi, False


def indexes_flat(state, action, rng):
    return TABLE.flat[7], False  # Here.


def recurses(state, action, rng):
    return recurses(state, action, rng)  # Here.


@pytest.mark.parametrize(
    ("step", "hint"),
    [
        (reads_a_list, "a tuple or a NumPy array"),
        (draws_from_numpy, "the argument `rng`"),
        (draws_from_python, "the argument `rng`"),
        (asks_too_much, "`rng` has random()"),
        (calls_a_bad_helper, "Keep to numbers"),
        (writes_a_constant, "Constants cannot be changed"),
        (misspells, "spelling"),
        (imports, "Keep to numbers"),
        (indexes_flat, "ravel()"),
        (recurses, "a loop"),
    ],
)
def test_code_that_cannot_be_compiled_gets_its_line_and_a_hint(step, hint):
    with pytest.raises(UserError) as caught:
        simulation(step).make()
    first, place, advice = str(caught.value).splitlines()
    assert first.startswith(f"{step.__name__}() cannot be compiled: ") and len(first) < 250
    assert place.startswith(f"  {__file__}, line ") and "# Here." in place
    assert hint in advice and "compiled=False" in advice


FAULTS = (
    "IndexError",
    "IndexError",
    "IndexError",
    "it left NaN in the state",
    "the reward is NaN or infinite",
    "ZeroDivisionError",
    "ValueError: too fast",
    "a number and a bool, not None",
)


def faulty_step(state, action, rng):
    """In its third step, it has the fault that the state names."""
    state[1] += 1
    fault = int(state[2]) if state[1] == 3 else -1
    if fault == 0:
        state[fault + 4] = 1
    if fault == 1:
        state[0] = TABLE[-2 - fault]
    if fault == 2:
        state[0] = np.zeros((2, 2))[0, fault]
    if fault == 3:
        state[3] = math.nan
    if fault == 6:
        raise ValueError("too fast")
    if fault != 7:
        return (math.inf if fault == 4 else 1 // (fault - 5)), False


@pytest.mark.parametrize("fault", range(len(FAULTS)))
def test_a_fault_names_the_function_and_the_seed_in_every_form(fault, capfd):
    def reset(state, rng):
        state[2] = fault

    made = simulation(faulty_step, reset, state_size=4)
    message = rf"^faulty_step\(\) failed in step 3 of the episode of seed 41: .*{FAULTS[fault]}"
    with pytest.raises(UserError, match=message):
        play(made.make_vec(), seed=41)
    forms = made.make(), made.make_vec(2), dataclasses.replace(made, compiled=False).make()
    for env, action in zip(forms, (0, [0, 0], 0), strict=True):
        env.reset(seed=41)
        env.step(action), env.step(action)
        with pytest.raises(UserError, match=message):
            env.step(action)
        with pytest.raises(ResetNeeded):
            env.step(action)
    assert "Exception" not in capfd.readouterr().err


def test_plain_python_names_the_line():
    env = simulation(faulty_step, state_size=4, compiled=False).make()
    env.reset(seed=0)
    env.reset()
    line = inspect.getsourcelines(faulty_step)[1] + 5
    with pytest.raises(UserError, match=rf"episode 2 from seed 0: .*, line {line}\)$"):
        for _ in range(3):
            env.step(0)


def observes_nan(state, out):
    out[0] = math.nan


def observes_too_much(state, out):
    out[:] = state


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"step": lambda state, action, rng: 1.0}, r"must return \(reward, terminated\)"),
        ({"step": lambda state, action, rng: (False, 1.0)}, "a number and a bool, not"),
        ({"step": lambda state, action, rng: (state, False)}, "a number and a bool, not"),
        ({"observe": lambda state, out: state}, "must write into `out`"),
        ({"observe": observes_nan}, "observes_nan.* the observation has NaN"),
        ({"observe": observes_too_much}, "observes_too_much.*ValueError"),
        ({"reset": lambda state, rng: state + 1}, "must change `state` in place"),
        ({"reset": lambda state, rng: state.fill(math.nan)}, "left NaN"),
        ({"reset": lambda state, rng: state[2]}, "IndexError"),
    ],
)
def test_a_wrong_result_is_an_error(functions, message, compiled):
    env = simulation(**functions, compiled=compiled).make()
    with pytest.raises(UserError, match=message) as caught:
        env.reset(seed=3)
        env.step(0)
    assert "the episode of seed 3" in str(caught.value)


def rebinds_the_state(state, rng):
    state = rng.random(2)  # noqa: F841


def rebinds_out(state, out):
    out = 2 * out


def test_an_array_may_be_added_to_or_reshaped():
    def observe(state, out):
        out += 2
        out = out.reshape(1, 1)
        out[0, 0] *= 3

    assert simulation(observe=observe, compiled=False).make().reset()[0] == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": idle}, r"step must be a function step\(state, action, rng\)"),
        ({"reset": rebinds_the_state}, r"line \d+.* state\[:\] = "),
        ({"observe": rebinds_out}, r"out\[:\] = "),
        ({"reset": None}, "reset must be a function"),
        ({"step": functools.partial(rest)}, "must be a plain function"),
        ({"state_size": 0}, "state_size must be"),
        ({"max_steps": 1.5}, "max_steps must be"),
        ({"observation_space": Discrete(3)}, "observation_space must be a Box"),
        ({"observation_space": Box(0, 1, (3,))}, "has 3 entries and the state only 2"),
        ({"action_space": MultiBinary(2)}, "action_space must be"),
        ({"measures": ["x"]}, "indices by name"),
        ({"measures": {"x": 2}}, "the index of the measure x"),
        ({"measures": {"x": 0}, "axes": {"y": {}}}, "unknown measure 'y'"),
        ({"target": math.nan}, "target must be a finite number"),
        ({"compiled": "no"}, "compiled must be"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        simulation(**arguments)
