"""A game's state and physics, the numbers of each rule set, and the measures of an episode."""
