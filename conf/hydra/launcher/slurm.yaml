# hydra/launcher=slurm: an array task on one core for each run. Needs the `slurm` extra.
defaults:
  - submitit_slurm

cpus_per_task: 1
mem_gb: 2
timeout_min: 60
max_num_timeout: 20 # A task that runs out of time is requeued, and goes on from its checkpoint.
array_parallelism: 256
