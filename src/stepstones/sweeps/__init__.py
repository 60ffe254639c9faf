"""Plans many runs, hands them to a Hydra launcher, and watches them."""
