"""Play one run's episodes on a Dask cluster, and compare the result with a run on one core.

It needs `pip install distributed`, and starts a local cluster of two workers. For a real cluster,
give `Client` the address of its scheduler. Each worker needs the same versions of stepstones and of
the environment's packages.
"""

from distributed import Client, LocalCluster

import stepstones

SETTINGS = {"env": {"id": "Acrobot-v1"}, "population": 50, "generations": 4}

if __name__ == "__main__":  # Dask's local workers import this file.
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        run = stepstones.run(executor=client.get_executor(), jobs=2, output="runs/dask", **SETTINGS)
    alone = stepstones.run(jobs=1, output="runs/alone", **SETTINGS)
    print(run, "\nThe same as on one core:", run.generations.equals(alone.generations))
