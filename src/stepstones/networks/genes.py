"""The array that describes a network of any topology, and functions that build and check it.

A network's *genes* are a float64 array of shape (rows, 4), with a row for each node and each link:

    column:  TARGET   SOURCE  VALUE   FLAG
    node:    its id   NODE    bias    index into ACTIVATIONS
    link:    target   source  weight  1 if enabled, else 0

The rows are sorted by target and then by source, so each node is followed by the links into it.
As in neat-python, the inputs have the ids -1, -2, ... and the outputs 0, 1, ... Hidden nodes have
higher ids. Inputs have no rows.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stepstones.contracts import Diagram
from stepstones.networks.columns import (
    ACTIVATIONS,
    FLAG,
    MAX_GENES,
    MAX_NODES,
    MAX_WEIGHT,
    NODE,
    SOURCE,
    TARGET,
    VALUE,
    Genes,
)
from stepstones.networks.packing import fault

__all__ = [
    "ACTIVATIONS",
    "FLAG",
    "MAX_GENES",
    "MAX_NODES",
    "MAX_WEIGHT",
    "NODE",
    "SOURCE",
    "TARGET",
    "VALUE",
    "Genes",
    "assemble",
    "checked",
    "diagram",
    "layered",
    "split",
]


def assemble(nodes: ArrayLike, links: ArrayLike) -> Genes:
    """Build a network's genes from its nodes and links, without checking them.

    Args:
        nodes: (nodes, 3): the id, bias and index into `ACTIVATIONS` of each output and hidden node.
        links: (links, 4): the source, target and weight of each link, and 1 if it is enabled.

    Returns:
        (nodes + links, 4) genes, sorted.

    Example:
        ```python
        from stepstones.networks.genes import ACTIVATIONS, assemble

        # Output 0 is tanh(2.5 × 0.5 × the first input). The activation has the slope 2.5.
        genes = assemble([(0, 0.0, ACTIVATIONS.index("tanh"))], [(-1, 0, 0.5, 1)])
        ```
    """
    ids, biases, activations = np.asarray(nodes, np.float64).reshape(-1, 3).T
    sources, targets, weights, enabled = np.reshape(links, (-1, 4)).T
    node_rows = np.column_stack([ids, np.full(len(ids), NODE), biases, activations])
    genes = np.concatenate([node_rows, np.column_stack([targets, sources, weights, enabled])])
    return genes[np.lexsort((genes[:, SOURCE], genes[:, TARGET]))]


def split(genes: Genes) -> dict[str, NDArray[np.float64]]:
    """Separate a network's genes into nodes and links. This is the inverse of `assemble`.

    Args:
        genes: (rows, 4): one network.

    Returns:
        The (nodes, 3) array under "nodes" and the (links, 4) array under "links".
    """
    is_node = genes[:, SOURCE] == NODE
    return {
        "nodes": genes[is_node][:, [TARGET, VALUE, FLAG]],
        "links": genes[~is_node][:, [SOURCE, TARGET, VALUE, FLAG]],
    }


def checked(
    arrays: Mapping[str, NDArray[Any]], inputs: int, outputs: int, *, recurrent: bool
) -> Genes:
    """Build a network's genes from untrusted arrays, and check that they are valid.

    Compiled code does not check array bounds, so use this for any network read from a file.

    Args:
        arrays: The "nodes" and "links", as `split` returns them.
        inputs: The number of inputs that the network may read.
        outputs: The number of outputs that it must have.
        recurrent: Whether loops are allowed.

    Returns:
        (nodes + links, 4) genes, sorted.

    Raises:
        ValueError: if the arrays are not such a network. The message says why.
    """
    nodes, links = arrays["nodes"], arrays["links"]
    if nodes.shape[1:] != (3,) or (links.size and links.shape[1:] != (4,)):
        raise ValueError("a node needs 3 numbers and a link 4")
    if len(nodes) > MAX_NODES or len(links) > MAX_GENES:
        raise ValueError(f"a genome may have {MAX_NODES:,} nodes and {MAX_GENES:,} links at most")
    genes = assemble(nodes, links)
    if problem := fault(genes, inputs, outputs, recurrent):
        kind = "recurrent" if recurrent else "feed-forward"
        raise ValueError(
            f"not a {kind} network of {inputs} inputs and {outputs} outputs: {problem}"
        )
    return genes


def layered(sizes: Sequence[int], hidden: str, output: str) -> Genes:
    """Build a network of fully connected layers, with all weights and biases 0.

    Args:
        sizes: The number of inputs, of nodes in each hidden layer, and of outputs.
        hidden: The hidden nodes' activation, one of `ACTIVATIONS`.
        output: The output nodes' activation.

    Returns:
        The genes. The output nodes' rows come first, and then each hidden layer's in turn.

    Raises:
        ValueError: if the network would have more than `MAX_NODES` nodes or `MAX_GENES` links.
    """
    hidden_ids = sizes[-1] + np.arange(sum(sizes[1:-1]))
    between = np.split(hidden_ids, np.cumsum(sizes[1:-1]))[:-1]
    layers = [-1 - np.arange(sizes[0]), *between, np.arange(sizes[-1])]
    count = sum(len(a) * len(b) for a, b in itertools.pairwise(layers))
    if sum(sizes[1:]) > MAX_NODES or count > MAX_GENES:
        raise ValueError(
            f"layers of {list(sizes)} are too large: a network may have {MAX_NODES:,} nodes and "
            f"{MAX_GENES:,} links at most"
        )
    nodes = [(node, 0, ACTIVATIONS.index(hidden)) for node in hidden_ids.tolist()]
    nodes += [(node, 0, ACTIVATIONS.index(output)) for node in layers[-1]]
    links = [
        (s, t, 0, 1) for depth, layer in enumerate(layers[1:]) for s in layers[depth] for t in layer
    ]
    return assemble(nodes, links)


def diagram(genes: Genes, inputs: int, outputs: int) -> Diagram:
    """Describe a network as a graph, for `Encoding.diagram` to return.

    Args:
        genes: (rows, 4): one network.
        inputs: Its number of inputs.
        outputs: Its number of outputs.

    Returns:
        A graph of its nodes and enabled links.
    """
    nodes, links = split(genes).values()
    return Diagram(
        title="Network",
        inputs=[f"in {index}" for index in range(inputs)],
        outputs=[f"out {index}" for index in range(outputs)],
        functions={int(node): ACTIVATIONS[int(kind)] for node, _, kind in nodes},
        links=[(int(source), int(target), float(w)) for source, target, w, on in links if on],
        patterns={},
    )
