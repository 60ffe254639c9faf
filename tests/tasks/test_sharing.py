"""A run's episodes on other processes and executors."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from stepstones.search.seeds import episode_seeds

CART = {"id": "CartPole-v1", "max_steps": 50, "measures": ["observation_0"]}
FILES = ("generations.csv", "elites.csv", "elites_corrected.csv", "champion.json")


def contents(run):
    held_out = run.summary["holdout_objective"], run.summary["holdout_se"]
    return [held_out, *((run.folder / name).read_bytes() for name in FILES)]


def test_workers_and_executors_give_the_bytes_of_one_core(evolve, tmp_path):
    expected = contents(evolve(CART, episodes=2))
    assert contents(evolve(CART, episodes=2, jobs=3, output=tmp_path / "own")) == expected
    spawn = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, spawn)):
        with executor:
            output = tmp_path / type(executor).__name__
            run = evolve(CART, episodes=2, jobs=2, executor=executor, output=output)
        assert contents(run) == expected


def test_an_executor_plays_our_own_environments_too(evolve, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        shared = evolve("maze_hard", variant="ns", population=70, executor=executor, jobs=2)
    alone = evolve("maze_hard", variant="ns", population=70, output=tmp_path / "alone")
    assert shared.generations.equals(alone.generations)


def test_each_worker_keeps_its_instances_and_closes_them(toy, evolve, tmp_path):
    def note(event):
        def method(self):
            with (tmp_path / f"{event}-{os.getpid()}").open("a") as file:
                file.write(".")

        return method

    evolve(
        {"id": toy(__init__=note("made"), close=note("closed")), "instances": 2},
        jobs=2,
        generations=20,
    )
    made, closed = (
        {p.name.split("-")[1]: p.read_text() for p in tmp_path.glob(f"{e}-*")}
        for e in ("made", "closed")
    )
    assert made == closed and made.pop(str(os.getpid())) == "."
    assert set(made.values()) == {".."} and len(made) <= 2


@pytest.mark.parametrize(
    ("kind", "jobs", "message"),
    [("raise", 1, "out of luck"), ("raise", 2, "out of luck"), ("die", 2, "worker process died")],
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


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, gymnasium as gym, stepstones
from gymnasium.envs.classic_control import CartPoleEnv
print("started")
class Mine(CartPoleEnv):
    def step(self, action):
        return self.state.astype("f"), os.getpid(), True, False, {}
gym.register("Mine-v0", Mine)
env = {"name": "gym", "id": "Mine-v0"}
run = stepstones.run(env=env, population=4, generations=1, episodes=1, jobs=2)
print(run.summary["best_objective"] != os.getpid())
""")
    assert (
        subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path) == b"started\nTrue\n"
    )
