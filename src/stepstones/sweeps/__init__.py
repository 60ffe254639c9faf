"""Plans runs, and runs them as jobs: here, on this machine's cores or on a cluster."""
