"""An encoding with one small network for each kind of action, which scores all such actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stepstones.algorithms.cma_es import SharedSettings
from stepstones.algorithms.weights.encoding import Vector
from stepstones.compiled import Controller, address_of, lanes
from stepstones.contracts import Diagram, Floats, Interface, Policy, Portable, Task
from stepstones.contracts.encoding import refuse_vectors
from stepstones.networks.mlp import tanh
from stepstones.networks.plain import Float32
from stepstones.networks.policy import CompiledPolicy

WIDTH = lanes.WIDTH
# Features mostly lie from 0 to 1. A network's input is (feature - CENTRE) × SCALE.
CENTRE, SCALE = 0.3, 5.0


def kinds_of(interface: Interface) -> dict[str, int]:
    """Return the number of features of each kind of action that has any, in the actions' order."""
    return {each.kind: len(each.inputs) for each in interface.action_features if each.inputs}


def _controller(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Write each action's score to `output`. An action without features scores 0.

    Actions are scored in blocks of up to 16 of one kind, one action in each SIMD lane. `code` holds
    the numbers of actions, hidden nodes and blocks, and then the blocks. A block holds its numbers
    of actions and features and the offset of its network in `numbers`. Then, for each action, it
    holds the action's index and the indices of its features in the observation.
    """
    hidden, at = code[1], 3
    for action in range(code[0]):
        output[action] = 0.0
    for _ in range(code[2]):
        actions, features, first = code[at], code[at + 1], code[at + 2]
        for lane in range(actions):
            for feature in range(features):
                index = code[at + 4 + lane * (features + 1) + feature]
                memory[feature * WIDTH + lane] = (observation[index] - CENTRE) * SCALE
        score = lanes.spread(0.0)
        for node in range(hidden + 1):
            row = first + node * (features + 1)
            total = lanes.spread(numbers[row + features])
            for feature in range(features):
                value = lanes.load(memory, feature * WIDTH)
                total = lanes.multiply_add(value, numbers[row + feature], total)
            if node:
                total = tanh(total, 1.0) * numbers[first + (hidden + 1) * (features + 1) + node - 1]
            score = score + total
        lanes.store(memory, 0, score)
        for lane in range(actions):
            output[code[at + 3 + lane * (features + 1)]] = memory[lane]
        at += 3 + actions * (features + 1)


# The same network in plain NumPy. `stepstones export` copies this class's source.
class Scores:
    """A policy that scores each action with the small network for its kind of action.

    `actions` holds each action's kind and the indices of its features. `networks` holds two arrays
    for each kind. The first has a row of weights and a bias for a linear function, and one for each
    tanh node. The second has the weights with which those nodes are added to the linear function.
    """

    def __init__(self, actions: Any, networks: Any, centre: float, scale: float) -> None:
        self.actions, self.networks, self.centre, self.scale = actions, networks, centre, scale

    def __call__(self, inputs: Any) -> Any:
        scores = np.zeros(len(self.actions), np.float32)
        values = ((np.asarray(inputs, float) - self.centre) * self.scale).astype(np.float32)
        for kind, (first, last) in self.networks.items():
            actions = [index for index, action in enumerate(self.actions) if action[0] == kind]
            features = values[np.array([self.actions[index][1] for index in actions])]
            *weights, sums = np.transpose(first)[..., None]  # Each is (1 + nodes, 1).
            for feature, column in zip(features.T, weights, strict=True):
                sums = Float32.multiply_add(feature, column, sums)
            nodes = Float32.tanh(sums[1:], 1) * np.array(last, np.float32)[:, None]
            scores[actions] = sum(nodes, sums[0])
        return scores


class SharedPolicy(CompiledPolicy):
    """A compiled policy that runs a batch of `SharedNetwork` genomes."""

    def __init__(self, genomes: Sequence[Floats], interface: Interface, hidden: int) -> None:
        super().__init__(interface.inputs, interface.outputs)
        self._interface, self._hidden = interface, hidden
        self._weights, blocks, first = np.array(genomes, np.float32), [], 0
        for kind, features in kinds_of(interface).items():
            described = enumerate(interface.action_features)
            rows = [(action, *each.inputs) for action, each in described if each.kind == kind]
            for start in range(0, len(rows), WIDTH):
                block = rows[start : start + WIDTH]
                blocks.append(np.append([len(block), features, first], block))
            first += weight_count(features, hidden)
        self._code = np.concatenate([[self.outputs, hidden, len(blocks)], *blocks]).astype(np.int32)
        self._memory_size = max(kinds_of(interface).values()) * WIDTH

    def controller(self, width: int) -> Controller | None:
        if width != 1:
            return None
        starts = np.outer(np.arange(len(self._weights)), [0, self._weights.shape[1]])
        numbers = self._weights.ravel()
        return Controller(address_of(_controller), self._code, numbers, starts, self._memory_size)

    def portable(self) -> Portable:
        networks = _networks(self._weights[0], kinds_of(self._interface), self._hidden)
        arguments = {
            "actions": [(each.kind, each.inputs) for each in self._interface.action_features],
            "networks": {kind: [part.tolist() for part in net] for kind, net in networks.items()},
        }
        return Portable((Float32, Scores), arguments | {"centre": CENTRE, "scale": SCALE})


def _networks(
    genome: Floats, kinds: dict[str, int], hidden: int
) -> dict[str, tuple[Floats, Floats]]:
    """Split a genome into two arrays for each kind of action.

    The first, (1 + hidden, features + 1), has the weights and bias of the linear function and of
    each hidden node. The second, (hidden,), has the hidden nodes' output weights.
    """
    stops = np.cumsum([weight_count(size, hidden) for size in kinds.values()])
    parts = (np.split(net, [len(net) - hidden]) for net in np.split(genome, stops[:-1]))
    return {
        kind: (first.reshape(hidden + 1, -1), last)
        for kind, (first, last) in zip(kinds, parts, strict=True)
    }


def weight_count(features: int, hidden: int) -> int:
    """Return the number of weights and biases in the network for one kind of action."""
    return (hidden + 1) * (features + 1) + hidden


class SharedNetwork(Vector[SharedSettings]):
    """An encoding with one network for each kind of action, so a genome fits any team size.

    A network scores an action by a linear function of the action's features, plus a weighted sum of
    tanh nodes. For each network, the genome holds the weights and bias of the linear function, then
    those of each node, and then the nodes' weights in the sum.
    """

    phenotype_settings = ("hidden",)

    def __init__(self, settings: SharedSettings, task: Task) -> None:
        super().__init__(settings, task)
        refuse_vectors(self)
        self._kinds = kinds_of(task.interface)
        if not self._kinds:
            raise ValueError(
                f"algorithm {settings.name} needs a task that names each action's features, as "
                "Keep-away does with env.observation=features. Elsewhere, use algorithm=cma_es"
            )
        self.length = sum(weight_count(size, settings.hidden) for size in self._kinds.values())

    def policy(self, genomes: Sequence[Floats]) -> Policy:
        return SharedPolicy(genomes, self.task.interface, self.settings.hidden)

    def fits(self, interface: Interface) -> bool:
        return list(kinds_of(interface).items()) == list(self._kinds.items())

    def diagram(self, genome: Floats) -> Diagram:
        inputs: list[str] = []
        functions, links = dict.fromkeys(range(len(self._kinds)), "identity"), []
        actions = self.task.interface.action_features
        firsts = [[action.kind for action in actions].index(kind) for kind in self._kinds]
        networks = _networks(genome, self._kinds, self.settings.hidden)
        for output, (first, last) in enumerate(networks.values()):
            nodes = range(len(functions), len(functions) + len(last))
            functions |= dict.fromkeys(nodes, "tanh")
            for target, row in zip((output, *nodes), first[:, :-1].tolist(), strict=True):
                links += [(-1 - len(inputs) - i, target, weight) for i, weight in enumerate(row)]
            links += [(node, output, w) for node, w in zip(nodes, last.tolist(), strict=True)]
            inputs += [f"in {index}" for index in actions[firsts[output]].inputs]
        outputs = [f"out {action}" for action in firsts]
        return Diagram("Shared network", inputs, outputs, functions, links, {})
