"""Every built-in column and input is described in words, and a user's part can do so too."""

from typing import ClassVar

import pytest

import stepstones
from stepstones.analysis.page import Plot, Table
from stepstones.analysis.report import Tree, behaviour, progress, terms
from stepstones.runs.retest import stored_env

HOLDOUT = {"candidates": 1, "selection_episodes": 1, "test_episodes": 2, "map_episodes": 1}
MAZE = {"name": "maze_hard", "max_steps": 5}
GAME = {"name": "keepaway_3v2", "max_seconds": 1}


def comparison_of(folder, **settings):
    tiny = {"population": 12, "generations": 2, "jobs": 1, "episodes": 1, "holdout": HOLDOUT}
    stepstones.run(output=folder, progress=False, **tiny, **settings)
    return Tree(folder).comparisons[0]


@pytest.mark.parametrize(
    ("env", "algorithm", "variant"),
    [
        (MAZE, "neat", "gns"),
        (MAZE, "rtneat", "ns"),
        (GAME, "hyperneat", "me_robust"),
        (GAME, "cma_es_shared", "os"),
    ],
)
def test_each_logged_column_and_each_input_is_described(tmp_path, env, algorithm, variant):
    comparison = comparison_of(tmp_path, env=env, algorithm=algorithm, variant=variant)
    assert set(comparison.first.run.generations) <= set(terms.descriptions(comparison))
    items = behaviour.items(comparison, trust=False)
    (diagram,) = next(i for i in items if isinstance(i, Plot)).recipe.args[0].values()
    described = next(item for item in items if isinstance(item, Table)).frame
    assert set(described["name"]) == {*diagram.inputs, *diagram.outputs}
    assert not described["meaning"].str.contains("flattened").any()
    if algorithm == "cma_es_shared":
        assert diagram.inputs[:4] == ["K2 to centre", "K1 to K2", "K2 to a taker", "K2 opening"]
        assert "roles" in stored_env(comparison.first.run).terms()["replay"] in items[0]


@pytest.mark.parametrize("control", ["keepers", "takers"])
def test_team_play_names_every_input_and_action(settings_for, control):
    env = settings_for(env={"name": "keepaway_team", "control": control}).env
    (inputs, outputs), interface = env.signal_names(), env.task().interface
    assert (len(inputs), len(outputs)) == (interface.inputs, interface.outputs)
    assert {*inputs, *outputs} <= set(env.terms())
    run = next(a for a, each in enumerate(interface.action_features) if each.kind == "run")
    assert outputs[run] == "run to point 0"
    assert all(inputs[i].startswith("point 0:") for i in interface.action_features[run].inputs)


class Counting(stepstones.Scorer):
    report_terms: ClassVar = {"seen": "The genomes scored so far."}
    seen = 0

    def score(self, batch):
        self.seen += len(batch)
        return batch.objectives

    def statistics(self):
        return {"seen": self.seen}


def test_a_users_part_describes_its_own_column(tmp_path):
    comparison = comparison_of(tmp_path, env=MAZE, variant={"scorer": Counting})
    captions = {item.name: item.caption for item in progress.items(comparison)[1:]}
    assert captions["logged_seen"] == "The genomes scored so far."
