"""A run's episodes on other processes and executors."""

import functools
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import cloudpickle
import gymnasium as gym
import pettingzoo
import pytest

import stepstones
from stepstones.search.seeds import episode_seeds

CART = {"id": "CartPole-v1", "max_steps": 50, "measures": ["observation_0"]}
FILES = ("generations.csv", "elites.csv", "elites_corrected.csv", "champion.json")


def contents(run):
    held_out = run.summary["holdout_objective"], run.summary["holdout_se"]
    return [held_out, *((run.folder / name).read_bytes() for name in FILES)]


def test_executors_give_the_bytes_of_one_core(evolve, tmp_path):
    expected = contents(evolve(CART, episodes=2))
    spawn = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, spawn)):
        with executor:
            output = tmp_path / type(executor).__name__
            run = evolve(CART, episodes=2, jobs=3, executor=executor, output=output)
        assert contents(run) == expected


def test_an_executor_plays_our_own_environments_too(evolve, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        shared = evolve("maze_hard", variant="ns", population=70, executor=executor, jobs=2)
    alone = evolve("maze_hard", variant="ns", population=70, output=tmp_path / "alone")
    assert shared.generations.equals(alone.generations)


def test_workers_give_those_bytes_too_and_keep_and_close_their_instances(toy, evolve, tmp_path):
    def note(event):
        def method(self):
            with (tmp_path / f"{event}-{os.getpid()}").open("a") as file:
                file.write(".")

        return method

    def reward(self, action):
        return float(action[0] * self.np_random.random())

    def run(output, jobs, **members):
        env = {"id": toy(reward=reward, **members), "instances": 2, "measures": ["observation_0"]}
        return evolve(env | {"floor": -4}, jobs=jobs, generations=10, output=tmp_path / output)

    shared = run("shared", 2, __init__=note("made"), close=note("closed"))
    assert contents(shared) == contents(run("alone", 1))
    made, closed = (
        {p.name.split("-")[1]: p.read_text() for p in tmp_path.glob(f"{e}-*")}
        for e in ("made", "closed")
    )
    assert made == closed and len(made.pop(str(os.getpid()))) < 10  # Not one a generation.
    assert set(made.values()) == {".."} and len(made) <= 2


@pytest.mark.parametrize(
    ("kind", "jobs", "message"),
    [
        ("raise", 1, "out of luck"),
        ("raise", 2, "out of luck"),
        pytest.param("die", 2, "worker process died", marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore:a worker process died")
def test_a_failure_costs_the_generation_and_names_the_episode(
    kind, jobs, message, toy, evolve, tmp_path
):
    cursed, flag = episode_seeds(0, "search", 1, 2).item(), str(tmp_path / "mended")

    def reward(self, action):
        if self.seed == cursed and not os.path.exists(flag):  # noqa: PTH110
            if kind == "die":
                os._exit(9)
            raise RuntimeError("out of luck")
        return float(action[0])

    env = toy(reward=reward)
    with pytest.raises(
        RuntimeError if kind == "raise" else ValueError, match=f"{message}.* seed {cursed}"
    ):
        evolve(env, jobs=jobs, generations=4)
    (tmp_path / "mended").touch()
    run = evolve(env, generations=4)
    assert run.summary["resumed_at"] == [2]
    assert run.generations.equals(evolve(env, generations=4, output=tmp_path / "a").generations)


@pytest.mark.slow
def test_a_worker_that_dies_once_costs_nothing(toy, evolve, tmp_path):
    flag = tmp_path / "died"

    def reward(self, action):
        if not flag.exists():
            flag.touch()
            os._exit(9)
        return float(action[0])

    with pytest.warns(UserWarning, match="played again"):
        run = evolve(toy(reward=reward), jobs=2)
    assert run.generations.equals(evolve(toy(reward=reward), output=tmp_path / "a").generations)


def test_what_cannot_be_sent_runs_on_one_core(toy, evolve):
    with pytest.warns(UserWarning, match="cannot be sent .* uses one core"):
        assert evolve(toy(lock=threading.Lock()), jobs=2).summary["status"] == "finished"
    with pytest.raises(ValueError, match="executor must be"):
        evolve(CART, executor=2)


def test_a_script_without_a_main_guard_runs_once_and_its_ids_reach_the_workers(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, threading, gymnasium as gym, stepstones
from gymnasium.envs.classic_control import CartPoleEnv
print("started")
class Mine(CartPoleEnv):
    def step(self, action):
        inner = gym.make("Short-v0")
        return self.state.astype("f"), inner.spec.max_episode_steps, True, False, {}
    def close(self):
        open(f"closed-{os.getpid()}", "w").close()
gym.register("Mine-v0", Mine)
gym.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=7)
gym.register("Unsendable-v0", Mine, kwargs={"lock": threading.Lock()})
env, holdout = {"name": "gym", "id": "Mine"}, {"selection_episodes": 1, "test_episodes": 2}
run = stepstones.run(env=env, population=4, generations=1, episodes=1, jobs=2, holdout=holdout)
print(run.summary["best_objective"])
""")
    printed = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert printed.stdout == b"started\n7.0\n" and b"one core" not in printed.stderr
    assert len(list(tmp_path.glob("closed-*"))) > 1


@pytest.mark.parametrize("is_sendable", [True, False])
def test_a_problem_takes_the_ids_of_both_registries_along(
    is_sendable, settings_for, monkeypatch, request
):
    def lookup(policy, seed):
        return gym.spec("Mine-v0").kwargs["size"] + pettingzoo.spec("parallel", "Ours").max_cycles

    registries = {"Mine-v0": gym.registry, "Ours-v0": pettingzoo.parallel_registry}
    for name, registry in registries.items():
        request.addfinalizer(functools.partial(registry.pop, name, None))
    gym.register("Mine-v0", "a:B", kwargs={"size": 3, "lock": is_sendable or threading.Lock()})
    pettingzoo.register("parallel", "Ours-v0", "a:B", max_cycles=4)
    setup = cloudpickle.dumps(
        settings_for(env=stepstones.Problem(lookup, 1, 1)).env.process_setup()
    )
    for name, registry in registries.items():
        del registry[name]
    monkeypatch.setattr(os, "getpid", lambda: 0)
    if is_sendable:
        cloudpickle.loads(setup)()
        assert lookup(None, 0) == 7
    else:
        with pytest.raises(gym.error.Error, match="Mine"):
            cloudpickle.loads(setup)()


def test_a_worker_builds_an_algorithm_with_the_runs_objectives(evolve):
    class NeedsObjectives(stepstones.Algorithm):
        def __init__(self, settings, context):
            super().__init__(settings, context)
            if (context.objectives, context.reference) != (("objective", "-size"), (0, 99)):
                raise ValueError("it needs the run's objectives and reference")

        def ask(self, count, parents):
            return list(self.rng.normal(size=(count, 10)))

        def tell(self, batch, scores, improvements):
            pass

        def policy(self, genomes):
            return Constant()

        def state(self):
            return {}

        def restore(self, state):
            pass

    class Constant(stepstones.Policy):
        def act(self, observations, slots):
            return observations[:, :2]

    front = {"objectives": ["objective", "-size"], "reference": [0, 99]}
    with ThreadPoolExecutor(2) as executor:
        run = evolve(CART, algorithm=NeedsObjectives, executor=executor, jobs=2, **front)
    assert run.summary["holdout_hypervolume"] > 0
