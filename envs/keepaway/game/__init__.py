"""What makes it a game: the referee, the observations and the cycle loop."""
