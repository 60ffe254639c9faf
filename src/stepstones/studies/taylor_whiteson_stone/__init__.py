"""Taylor, Whiteson & Stone (2006): evolution against Sarsa on RoboCup Keep-away."""
