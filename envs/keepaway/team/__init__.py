"""Team play: Keep-away under RoboCup rules, in which agents choose every player's skill."""
