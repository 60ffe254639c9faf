"""The columns and limits of the array that `stepstones.networks.genes` describes."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Genes: TypeAlias = NDArray[np.float64]

TARGET, SOURCE, VALUE, FLAG = range(4)
NODE = -1e6  # The SOURCE of a node's row. It is below every input's id, so that row sorts first.
MAX_NODES = 2_000
MAX_GENES = 1_000_000
MAX_WEIGHT = 1e6

# Stored genomes refer to these by index, so add new ones only at the end.
ACTIVATIONS = ("sigmoid", "tanh", "relu", "identity", "gaussian", "bipolar", "abs", "sine")
