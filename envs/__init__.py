"""The maze and Keep-away environments.

Importing this package registers their ids. A simulation is loaded only when one is made.
"""

from stepstones.envs import keepaway, maze

maze.register()
keepaway.register()
