"""What exists in a game and how it moves: the state, the rules' data, physics and measures."""
