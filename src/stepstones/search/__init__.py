"""One run in memory: the loop, evaluators, held-out tests and callbacks."""
