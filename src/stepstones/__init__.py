"""Neuroevolution studies on a laptop. Importing this registers the environments."""

import stepstones.envs  # noqa: F401
