"""Team play: RoboCup rules, with each player's choice of role handed to an agent."""
