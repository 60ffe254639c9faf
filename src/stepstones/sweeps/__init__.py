"""Plans runs, and executes them as jobs in this process, in local workers or on a cluster."""
