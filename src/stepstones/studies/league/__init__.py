"""A league: the two sides of a game, evolved in turn against each other."""
