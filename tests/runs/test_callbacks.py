"""What callbacks log, and which of them a finished run belongs to."""

import csv
import functools
import math

import numpy as np
import pytest

import stepstones


@pytest.fixture
def run(tmp_path):
    small = {"env": {"name": "maze_medium", "max_steps": 30}, "population": 8, "generations": 4}
    return lambda *callbacks, **chosen: stepstones.run(
        callbacks=callbacks, progress=False, **small | {"output": tmp_path} | chosen
    )


def test_logged_columns_may_have_gaps_and_outlast_an_extension(run, tmp_path):
    def note(search):
        search.log(worst=search.latest.objectives.min())
        if search.generation % 2 == 0:
            search.log(even=search.generation)

    run(note)
    table = run(generations=5).generations
    np.testing.assert_equal(table["even"].tolist(), [math.nan, 2, math.nan, 4, math.nan])
    assert (table["worst"] < table["mean_objective"]).tolist() == [True] * 4 + [False]
    assert stepstones.generations(tmp_path)["even"].sum() == 6


def test_whoever_steps_a_search_may_log_too(tmp_path):
    with stepstones.start(population=4, generations=2, output=tmp_path, progress=False) as search:
        with pytest.raises(ValueError, match="step first"):
            search.log(size=1)
        while not search.done:
            search.log(size=len(search.step()))
    assert search.run.generations["size"].tolist() == [4, 4]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"best_objective": 1}, "has a column best_objective already"),
        ({"seed": 1}, "has a column seed already"),
        ({"a": math.nan}, "NaN or infinity as a"),
        ({"a": "b"}, "must give numbers by name"),
    ],
)
def test_what_cannot_be_logged_is_refused(columns, message, run):
    with pytest.raises(ValueError, match=message):
        run(lambda search: search.log(**columns))


def test_a_returned_dict_gets_one_warning(run):
    with pytest.warns(UserWarning, match=r"search\.log") as caught:
        run(lambda search: {"a": 1})
    assert len(caught) == 1


def test_names_stay_text_in_a_spreadsheet_and_are_read_back(run):
    names = ["=1+1", "'-a", "parent_id"]
    axes = {name: {"low": 0, "high": 1} for name in names}
    problem = stepstones.Problem(
        lambda policy, seed: (1.0, dict.fromkeys(names, 0.25)), 1, 1, noisy=False, axes=axes
    )
    stored = run(lambda search: search.log(**{"@b": 1}), env=problem, jobs=1)
    for name in ("elites.csv", "generations.csv"):
        header = next(csv.reader((stored.folder / name).read_text().splitlines()))
        assert not [column for column in header if column[0] in "=+-@"]
    assert stored.elites[names].to_numpy().tolist() == [[0.25] * 3] and "@b" in stored.generations
    assert stored.lineage().iloc[0][["parent_id", "parent_id (measure)"]].tolist() == [-1, 0.25]


class Patience:
    def __init__(self, limit):
        self._limit, self._calls = limit, []

    def __call__(self, search):
        self._calls.append(search.generation)
        return search.generation >= self._limit


def from_a_dict(limit):
    limits = {"generations": limit}
    return lambda search: search.generation >= limits["generations"]


def from_a_partial(limit):
    return functools.partial(lambda limits, search: search.generation >= limits[0], [limit])


@pytest.mark.parametrize("stopper", [Patience, from_a_dict, from_a_partial])
def test_a_stopped_run_goes_on_once_the_limit_changes(stopper, run):
    first = stopper(2)
    for callback in (first, first, stopper(2)):
        assert run(callback).summary["generations"] == 2
    assert run(stopper(3)).summary["generations"] == 3
