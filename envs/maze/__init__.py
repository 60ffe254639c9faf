"""The deceptive mazes of Lehman & Stanley, as Gymnasium environments."""

import gymnasium

from stepstones.envs.making import OptionalEntryPoint

_MAZES = {
    "MazeMedium": {"name": "medium"},
    "MazeHard": {"name": "hard"},
    "MazeLarge": {"name": "large"},
    "Maze": {},
}


def register() -> None:
    """Add the maze ids to Gymnasium's registry."""
    for name, arguments in _MAZES.items():
        gymnasium.register(
            f"stepstones/{name}-v0",
            entry_point="stepstones.envs.maze.env:MazeEnv",
            vector_entry_point="stepstones.envs.maze.env:MazeVectorEnv",
            kwargs=arguments,
        )
    gymnasium.register(
        "stepstones/MazeRandom-v0",
        entry_point="stepstones.envs.maze.random_env:RandomMazeEnv",
        vector_entry_point=OptionalEntryPoint("stepstones.envs.maze.random_env:vector_env"),
    )
