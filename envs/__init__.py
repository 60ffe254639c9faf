"""The mazes and Keep-away. Importing this registers them, and loads no simulation."""

from stepstones.envs import keepaway, maze

maze.register()
keepaway.register()
