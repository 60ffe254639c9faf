"""One run's episodes on Dask's distributed scheduler. Needs `pip install distributed`.

For a real cluster, give `Client` its scheduler's address. Each worker needs stepstones, and the
environment's packages, at the same versions.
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
