"""A user's program for release c2fdb58, which extends every contract."""

import dataclasses

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

import stepstones
from stepstones.contracts import NO_PARENT
from stepstones.envs.compiled.controller import Played
from stepstones.networks import genes
from stepstones.networks.policy import NetworkPolicy

AXES = {name: {"low": -1, "high": 1} for name in "xy"}
PLANE, STRIDE = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Box(-0.25, 0.25, (2,))
FLOWER, STEPS = np.array([0.6, 0.8]), 4


# Environments.


class Walk(gym.Env):
    observation_space, action_space = PLANE, STRIDE

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-0.1, 0.1, 2), 0
        return self.position.astype(np.float32), {}

    def step(self, action):
        self.position, self.steps = np.clip(self.position + action, -1, 1), self.steps + 1
        reward = -float(np.linalg.norm(self.position - FLOWER))
        info = dict(zip("xy", self.position.tolist()))
        return self.position.astype(np.float32), reward, self.steps == STEPS, False, info


class Walks(VectorEnv):
    single_observation_space, single_action_space = PLANE, STRIDE

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.observation_space = batch_space(PLANE, num_envs)
        self.action_space = batch_space(STRIDE, num_envs)

    def reset(self, *, seed=None, options=None):
        starts = [np.random.default_rng(each).uniform(-0.1, 0.1, 2) for each in seed]
        self.positions, self.steps = np.array(starts), 0
        return self.positions.astype(np.float32), {}

    def step(self, actions):
        self.positions, self.steps = np.clip(self.positions + actions, -1, 1), self.steps + 1
        rewards = -np.linalg.norm(self.positions - FLOWER, axis=1)
        ended = np.full(self.num_envs, self.steps == STEPS)
        info = {"measures": dict(zip("xy", self.positions.T))}
        return self.positions.astype(np.float32), rewards, ended, ended & False, info


class VectorWalk(stepstones.Environment):
    measures: tuple[str, ...] = ("x", "y")

    def default_axes(self):
        return AXES

    def task(self):
        interface = stepstones.Interface.of(PLANE, STRIDE, scale=False)
        return stepstones.Task(
            interface=interface, measures=("x", "y"), axes=self.task_axes(), floor=-12.0
        )

    def make(self, render_mode=None):
        return Walk()

    def make_vector(self, num_envs):
        return Walks(num_envs)

    def presets(self):
        return {"run": {"episodes": 2}}

    def view(self):
        return stepstones.View(np.array([[-1.0, -1], [1, 1]]), np.empty((0, 4)), (0, 0))


class Stepper(stepstones.Runner):
    def __init__(self, task):
        self.interface = task.interface

    def play(self, policy, owners, seeds):
        walks, slots, returns = Walks(len(owners)), np.arange(len(owners)), 0
        observations, _ = walks.reset(seed=seeds.tolist())
        policy.start(owners)
        for _ in range(STEPS):
            outputs = policy.act(self.interface.flatten(observations, slots), slots)
            observations, rewards, _, _, info = walks.step(self.interface.actions(outputs))
            returns = returns + rewards
        return Played(returns, returns > 0, np.full(len(slots), STEPS), info["measures"])


class RunnerWalk(VectorWalk):
    def runner(self, task):
        return Stepper(task)


class OneByOne(stepstones.Evaluator):
    def play(self, encoding, genomes, seeds):
        runner, owners = Stepper(self.task), np.zeros(len(seeds), np.intp)
        rows = [runner.play(encoding.policy([genome]), owners, seeds) for genome in genomes]
        measures = {name: np.array([row.measures[name] for row in rows]) for name in "xy"}
        return Played(*(np.array([row[field] for row in rows]) for field in range(3)), measures)


def fit(policy, seed):
    inputs = np.random.default_rng(seed).uniform(-1, 1, (5, 2))
    outputs = policy(inputs)[:, 0]
    return -np.mean((outputs - inputs.prod(axis=1)) ** 2), {"ends": outputs[[0, -1]]}


PROBLEM = stepstones.Problem(fit, 2, 1, floor=-4, axes={"ends": {"low": -1, "high": 1}})


# Algorithms.


class Linear(stepstones.Policy):
    def __init__(self, genomes):
        self.weights = np.array(genomes)

    def start(self, owners):
        super().start(owners)
        self.last = np.zeros((len(owners), self.weights.shape[2]))

    def act(self, observations, slots):
        sums = np.einsum("si,sio->so", observations, self.weights[self.owners[slots]])
        self.last[slots] = np.tanh(sums + 0.5 * self.last[slots])
        return self.last[slots]


class Steps(stepstones.PartSettings):
    sigma: float = 0.5
    """The standard deviation of a mutation."""


class Climber(stepstones.Algorithm[Steps]):
    """It is its own encoding, and knows its genomes' parents."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.best, self.best_id = self.origin(), NO_PARENT

    def origin(self):
        return np.zeros((self.task.interface.inputs, self.task.interface.outputs))

    def ask(self, count, parents):
        self.fresh = count - len(parents)
        bases = [*parents, *[self.best] * self.fresh]
        return [self.rng.normal(base, self.settings.sigma) for base in bases]

    def parent_ids(self, elite_ids):
        first = np.array([*elite_ids, *[self.best_id] * self.fresh], np.int64)
        return np.column_stack([first, np.full(len(first), NO_PARENT)])

    def policy(self, genomes):
        return Linear(genomes)

    def tell(self, batch, scores, improvements):
        row = (scores + 0.01 * improvements).argmax()
        self.best, self.best_id = batch.genomes[row], int(batch.ids[row])

    def adopt(self, genome, *, exact):
        self.best = genome

    def recommendations(self):
        return [self.best / 2]

    def statistics(self):
        return {"length": float(np.linalg.norm(self.best))}

    def state(self):
        return {"best": self.pack([self.best]), "id": self.best_id}

    def restore(self, state):
        (self.best,), self.best_id = self.unpack(state["best"]), state["id"]


class Layers(stepstones.Encoding[Steps]):
    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.sizes = [task.interface.inputs, 3, task.interface.outputs]

    def policy(self, genomes):
        return stepstones.MlpPolicy(genomes, self.sizes)

    def encode(self, genome):
        return {"weights": genome}

    def decode(self, arrays):
        return arrays["weights"]

    def distances(self, genomes, others):
        return np.abs(np.array(genomes)[:, None] - np.array(others)[None]).sum(axis=2)


class Averager(stepstones.Algorithm[Steps]):
    """It answers with the methods of its `encoding_type`."""

    encoding_type = Layers

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.mean = np.zeros(stepstones.MlpPolicy.weight_count(self.encoding.sizes))

    def ask(self, count, parents):
        return list(self.rng.normal(self.mean, self.settings.sigma, (count, len(self.mean))))

    def tell(self, batch, scores, improvements):
        self.mean = np.mean(batch.take(np.argsort(-scores, kind="stable")[:3]).genomes, axis=0)

    def state(self):
        return {"mean": self.encode(self.mean)}

    def restore(self, state):
        self.mean = self.decode(state["mean"])


class Steady(Climber):
    """Three at a time, each a network of any topology."""

    ask_size = 3

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.living = stepstones.Batch.empty(len(self.task.measures), len(self.task.axes))

    def origin(self):
        interface = self.task.interface
        self.network = genes.layered([interface.inputs, interface.outputs], "tanh", "tanh")
        return np.zeros(len(self.network))

    def policy(self, genomes):
        networks = np.repeat(self.network[None], len(genomes), axis=0)
        networks[:, :, genes.VALUE] = genomes
        return NetworkPolicy(list(networks), self.task.interface.inputs, self.task.interface.outputs)

    def meet(self, scorer, elite_map):
        self.scorer = scorer

    def standing_population(self):
        return self.living

    def tell(self, batch, scores, improvements):
        self.living = (self.living + batch).take(range(len(self.living) + len(batch))[-6:])
        super().tell(self.living, self.scorer.rescore(self.living), 0)

    def state(self):
        return super().state() | {"living": self.pack_batch(self.living)}

    def restore(self, state):
        super().restore(state)
        self.living = self.unpack_batch(state["living"])


# Parts of a variant.


class Outlier(stepstones.Scorer):
    needs_measures = True
    report_curves = {"seen": "Genomes seen."}

    def __init__(self, settings, context, algorithm):
        super().__init__(settings, context, algorithm)
        self.seen = np.empty((0, len(self.task.measures)))
        self.refile()

    def refile(self):
        self.behaviours = self.context.describe(self.seen)

    def score(self, batch):
        self.seen = np.vstack([self.seen, batch.measures])
        self.behaviours = np.vstack([self.behaviours, batch.behaviours])
        return np.linalg.norm(batch.behaviours - self.behaviours.mean(axis=0), axis=1)

    def statistics(self):
        return {"seen": len(self.seen)}

    def state(self):
        return {"seen": self.seen, "behaviours": self.behaviours}

    def restore(self, state):
        self.seen, self.behaviours = state["seen"], state["behaviours"]


class Coarse(stepstones.EliteMap):
    """It has the default `refile`, which must also forget what `add` has set."""

    shape, most_retests, adds = (3, 3), 1, 0

    def __init__(self, settings, context, algorithm):
        super().__init__(settings, context, algorithm)
        self.kept = stepstones.Batch.empty(len(self.task.measures), len(self.task.axes))

    def add(self, batch):
        self.adds += 1
        best = dict(zip(self.cells(self.kept), self.kept.objectives))
        rivals = self.kept + batch
        rivals = rivals.take(np.argsort(-rivals.objectives, kind="stable"))
        self.kept = rivals.take(np.unique(self.cells(rivals), return_index=True)[1])
        return self.improvements(batch, np.array([best.get(c, np.nan) for c in self.cells(batch)]))

    def elites(self):
        return self.kept

    def sample(self, count):
        ranked = self.contenders().genomes
        return [ranked[index % len(ranked)] for index in range(count if ranked else 0)]

    def contenders(self):
        return self.kept.take(np.argsort(-self.kept.objectives, kind="stable"))

    def retests(self):
        return self.kept.genomes[:1]

    def update(self, batch):
        objectives = self.kept.objectives.copy()
        objectives[0] = (objectives[0] + batch.objectives[0]) / 2
        self.kept = dataclasses.replace(self.kept, objectives=objectives)

    def statistics(self):
        return {"adds": self.adds}

    def state(self):
        return {"kept": self.algorithm.pack_batch(self.kept), "adds": self.adds}

    def restore(self, state):
        self.kept, self.adds = self.algorithm.unpack_batch(state["kept"]), state["adds"]


class Centred(stepstones.Descriptor):
    """It learns from every other batch."""

    names, centre, batches = ("u", "v"), np.zeros(2), 0

    def learn(self, batch):
        self.batches += 1
        if self.batches % 2:
            self.centre = batch.measures.mean(axis=0)
        return bool(self.batches % 2)

    def describe(self, measures):
        return 0.5 + (measures - self.centre) / 2

    def state(self):
        return {"centre": self.centre, "batches": self.batches}

    def restore(self, state):
        self.centre, self.batches = state["centre"], state["batches"]


# Callbacks and a study.


def after_two(search):
    return search.generation == 2


class Diary:
    path = None

    def __call__(self, search):
        self.path = search.subfolder("diary") / "last.txt"
        figures = search.generation, search.evaluations, search.ticks, len(search.history)
        self.text = " ".join(map(str, [*figures, len(search.latest), search.best.objectives[0]]))

    def close(self):
        if self.path:
            self.path.write_text(self.text)


class Sizes(stepstones.Protocol):
    seeds: int = 1


def sizes_of(run):
    return {"sizes": [{"size": run.summary["champion_size"]}]}


class Walking(stepstones.Study[Sizes]):
    title, reports_runs = "Two ways to walk", False

    def stages(self):
        treatments = [{"env": "walk", "algorithm": name} for name in ("climber", "averager")]
        yield "Runs", self.runs(treatments, self.protocol.seeds, sizes_of)

    def sections(self, tables):
        from stepstones.analysis.page import Section, Table

        return [Section("Scores", ["As follows.", Table("scores", tables["runs"], "Each run.")])]


HOLDOUT = {"candidates": 2, "selection_episodes": 2, "test_episodes": 4, "map_episodes": 1}
SMALL = {"population": 8, "episodes": 2, "holdout": HOLDOUT, "jobs": 1}
LEARNING = {"scorer": Outlier, "map": Coarse, "descriptor": Centred, "map_share": 0.5}
WALK = {"id": Walk, "measures": ["x", "y"], "axes": AXES, "floor": -12}

# The arguments of `stepstones.run`, by case.
CASES = {
    "own parts": {"env": WALK, "algorithm": Climber, "variant": LEARNING},
    "encoding_type": {"env": VectorWalk, "algorithm": {"name": Averager, "sigma": 1}, "variant": "gns"},
    "runner": {"env": RunnerWalk, "algorithm": Steady, "variant": {"scorer": Outlier}},
    "problem": {"env": PROBLEM, "algorithm": "neat", "variant": "me_ons"},
    "learning with ours": {
        "env": VectorWalk,
        "algorithm": "ga",
        "variant": {"name": "me_ns", "descriptor": Centred},
    },
}


def register(registrar):
    registrar.algorithm("climber", Climber, presets={"run": {"population": 6}})
    registrar.algorithm("averager", Averager, Steps)
    registrar.scorer("outlier", Outlier)
    registrar.map("coarse", Coarse)
    registrar.descriptor("centred", Centred)
    registrar.variant("learning", inherits="me_os", map="coarse", descriptor="centred")
    registrar.environment("vector_walk", VectorWalk)
    registrar.env("walk", Walk, measures=["x", "y"], axes=AXES)
    registrar.callback("diary", Diary)
    small = {"seeds": 1, "run": {"generations": 2, "population": 8, "holdout": HOLDOUT}}
    registrar.study("walking", Walking, quick=small)


# Each of these takes a folder to write in, and returns numbers.


def stepping_and_an_evaluator(output):
    chosen = {"env": RunnerWalk, "algorithm": Climber, "variant": "me_ns", "output": output}
    with stepstones.start(**chosen, **SMALL, generations=2) as search:
        while not search.done:
            batch = search.step()
        evaluator = OneByOne(search.settings.env, search.task)
        again = evaluator.evaluate(search.algorithm, batch.genomes, np.arange(3), first_id=5)
        evaluator.close()
        parts = len(search.map.elites()), *search.scorer.rescore(batch), search.solved_at or -1
    assert search.run.folder == search.folder and evaluator.cautions == []
    return [*parts, *batch.parents[:, 0], *again.objectives, *again.ids, evaluator.ticks]


def callbacks_by_name_and_as_functions(output):
    stepstones.register(register)
    chosen = {"env": "vector_walk", "algorithm": "climber", "variant": "learning", "output": output}
    run = stepstones.run(**chosen, jobs=1, holdout=HOLDOUT, callbacks=["diary", after_two])
    diary = (run.folder / "diary" / "last.txt").read_text()
    return [run.summary["generations"], run.config["episodes"], *map(float, diary.split())]


def a_sweep_and_its_runs(output):
    chosen = {"env": VectorWalk, "algorithm": Climber, "variant": "me_os", "output": output}
    table = stepstones.sweep(
        **chosen, **SMALL, seed=range(2), callbacks=[after_two], keep_evaluations=True
    )
    assert table["folder"].tolist() == stepstones.results(output)["folder"].tolist()
    run = stepstones.load(table["folder"][0])
    run.read_all()
    observation, cell = np.float32([0.3, -0.2]), int(run.elites["cell"][0])
    policy = stepstones.load_policy(run.folder)
    actions = [policy(observation), policy(observation), run.elite(cell).player()(observation)]
    policy.reset()
    actions += [*policy(np.stack([observation, -observation])), run.policy()(observation)]
    seeded = stepstones.run(**chosen, **SMALL, generations=1, init_from=str(run.folder))
    return [
        *table["holdout_objective"],
        *np.ravel(actions),
        *run.lineage()["genome_id"],
        *run.lineage(cell)["objective"],
        *run.champion.arrays["values"].ravel(),
        run.champion.encoding().size(run.champion.arrays["values"]),
        len(run.evaluations),
        len(run.corrected_elites),
        len(stepstones.generations(output)),
        seeded.summary["best_objective"],
    ]


def an_export(output):
    run = stepstones.run(env=WALK, algorithm=Averager, **SMALL, generations=1, output=output)
    names = {"__name__": "exported"}
    exec(stepstones.export(run.folder, output + "/policy.py").read_text(), names)
    return names["Policy"]()(np.float32([0.3, -0.2])).tolist()


def a_study(output):
    import pandas as pd

    stepstones.register(register)
    page = stepstones.study("walking", output=output, jobs=1)
    assert "Two ways to walk" in page.read_text("utf-8")
    runs, sizes = (pd.read_csv(output + "/tables/" + name + ".csv") for name in ("runs", "sizes"))
    return [*runs["holdout_objective"], *sizes["size"]]


def the_check_of_a_plugin(output):
    stepstones.testing.check_plugin(algorithm=Climber, variant=LEARNING, env=VectorWalk)
    return []


USES = [
    stepping_and_an_evaluator,
    callbacks_by_name_and_as_functions,
    a_sweep_and_its_runs,
    an_export,
    a_study,
    the_check_of_a_plugin,
]
