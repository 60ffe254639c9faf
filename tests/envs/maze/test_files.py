"""The maze reader."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepstones.envs.maze.files import MAX_BYTES, format_maze, parse_maze, read_maze
from stepstones.envs.maze.layout import Maze

WALLS = "0 0 100 0\n100 0 100 80.5\n0 60 70 60\n"
CLASSIC = f"3\n20 30\n90\n50 75\n{WALLS}"
SAME_MAZE = {
    "classic": CLASSIC,
    "commented": f"# A maze\n3 # walls, 3 of them\n\n20 30\n# heading\n90\n50 75\n\n{WALLS}\n\n",
    "extended": f"0\n400\n3\n20 30\n90\n50 75\n10 10\n{WALLS}",
    "labelled": f"7\n1\n600\n3\n20 30\n90\n50 75\n10 10\n{WALLS}",
    "one line": CLASSIC.replace("\n", " "),
    "commas": CLASSIC.replace(" ", ", "),
    "spreadsheet": CLASSIC.replace(" ", ";").replace("\n", ";;\n") + ";;;\n",
    "quoted": '"' + CLASSIC.strip().replace(" ", '","').replace("\n", '"\n"') + '"',
    "tabs": CLASSIC.replace(" ", "\t"),
    "title": f"My 2 room maze, 2024\n\n{CLASSIC}",
    "title after a number": f"2 rooms\n{CLASSIC}",
    "windows": "\ufeff" + CLASSIC.replace("\n", "\r\n"),
    "old mac": CLASSIC.replace("\n", "\r"),
    "exponents": CLASSIC.replace("100", "1E+02"),
    "another turn": CLASSIC.replace("90", "-270"),
}


@pytest.mark.parametrize("form", SAME_MAZE)
def test_every_way_to_write_a_maze_gives_that_maze(form, tmp_path):
    path = tmp_path / "labyrinthe à tester.txt"
    path.write_bytes(SAME_MAZE[form].encode())
    maze = gym.make("stepstones/Maze-v0", path=path).unwrapped.maze
    assert (maze.start, maze.heading, maze.goal) == ((20, 30), 90, (50, 75))
    assert maze.walls.tolist() == [[0, 0, 100, 0], [100, 0, 100, 80.5], [0, 60, 70, 60]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3\n20", "4\n20", "line 1: a count of 4 walls needs 22 numbers in all, but there are 18"),
        ("3\n20", "2.5\n20", "line 1: 2.5 cannot be a count"),
        ("80.5", "nan", "line 6: nan is not a finite number"),
        ("80.5", "-inf", "line 6: -inf is not a finite number"),
        ("80.5", "80,5", "line 6 has 5, and a wall has 4 .*decimals with a point"),
        ("80.5", "8o", "line 6: '8o' is not a number"),
        ("80.5", "1e9", "line 6: 1e\\+09 is beyond"),
        ("80.5", "0", "line 6: this wall has no length"),
        ("20 30", "20 55", "line 2: the start is inside the wall on line 7"),
        (CLASSIC, "# nothing", "no line of numbers"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(ValueError, match=message):
        parse_maze(CLASSIC.replace(old, new))


def test_limits_on_size(tmp_path):
    (tmp_path / "big.txt").write_text(CLASSIC + " " * MAX_BYTES)
    with pytest.raises(ValueError, match=r"big\.txt: .*at most 1,000,000 bytes"):
        read_maze(tmp_path / "big.txt")
    with pytest.raises(ValueError, match="10,001 walls, but the limit is 10,000"):
        parse_maze("10001\n20 30\n0\n5 5\n" + "0 0 1 0\n" * 10_001)
    with pytest.raises(ValueError, match=r"cannot read the maze file .*absent"):
        read_maze(tmp_path / "absent")


far = st.floats(20, 5000)


@given(st.lists(st.tuples(far, far, st.floats(1, 99), st.floats(0, 99)), max_size=12), far, far)
def test_a_written_maze_reads_back(segments, heading, goal):
    walls = np.reshape([(x, y, x + dx, y + dy) for x, y, dx, dy in segments], (-1, 4))
    maze = parse_maze(format_maze(Maze(walls, (0.0, 0.0), heading % 360, (goal, -goal))))
    assert (maze.start, maze.heading, maze.goal) == ((0, 0), heading % 360, (goal, -goal))
    assert np.array_equal(maze.walls, walls)


@given(st.integers(0, len(CLASSIC)), st.integers(0, 9), st.text("0123456789 \n.,-e#x", max_size=9))
def test_any_edit_gives_a_sound_maze_or_names_a_line(place, removed, inserted):
    try:
        maze = parse_maze(CLASSIC[:place] + inserted + CLASSIC[place + removed :])
    except ValueError as error:
        assert str(error).startswith("line ")
    else:
        assert np.isfinite([*maze.walls.ravel(), *maze.start, *maze.goal, maze.heading]).all()
