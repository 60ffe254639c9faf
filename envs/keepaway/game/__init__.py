"""The game built on the world and the players: the referee, observations and the cycle loop."""
