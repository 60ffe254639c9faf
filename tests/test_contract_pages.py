"""The pages about writing a part, against the code."""

import re
from pathlib import Path

import pytest

import stepstones
from stepstones.contracts import Part

DOCS = Path(__file__).parents[1] / "docs"
SECTIONS = {
    "Every part": Part,
    **{
        name: getattr(stepstones, name)
        for name in (
            "Algorithm",
            "Encoding",
            "Policy",
            "Scorer",
            "EliteMap",
            "Descriptor",
            "Environment",
            "Runner",
        )
    },
}


def section(title):
    page = (DOCS / "reference" / "contracts.md").read_text("utf-8")
    return page.split(f"\n## {title}\n")[1].split("\n## ")[0]


@pytest.mark.parametrize("title", SECTIONS)
def test_the_reference_explains_every_member_and_marks_the_required(title):
    contract, text = SECTIONS[title], section(title)
    shared = {"model_config", *(() if contract is Part else vars(Part))}
    members = {name for name in vars(contract) if not name.startswith("_")} - shared
    assert members - set(re.findall(r"`(\w+)[`(]", text)) == set()
    assert contract.__abstractmethods__ & members <= set(re.findall(r"\*\*`(\w+)\(", text))
    assert [n for n in re.findall(r"^\| \**`(\w+)[`(]", text, re.M) if n not in members] == []


def run_example(class_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripts = re.findall(r"```python\n(.*?)```", (DOCS / "plugins.md").read_text("utf-8"), re.S)
    (script,), names = [each for each in scripts if f"class {class_name}(" in each], {}
    exec(script, names)
    return names


def test_the_subclass_of_environment(tmp_path, monkeypatch):
    names = run_example("Walk", tmp_path, monkeypatch)
    # Ten strides of the default length could earn at most 16.4.
    assert names["run"].summary["holdout_objective"] > 16.4
    stepstones.testing.check_plugin(env=names["env"], variant="me_os")


def test_the_descriptor(tmp_path, monkeypatch):
    names = run_example("Polar", tmp_path, monkeypatch)
    assert names["run"].config["variant"]["map_share"] == 0.6
    behaviours = names["run"].elites[["radius", "angle"]]
    assert len(behaviours) > 10 and ((behaviours >= 0) & (behaviours <= 1)).all(axis=None)


def test_the_scorer_with_settings(tmp_path, monkeypatch):
    run = run_example("Noisy", tmp_path, monkeypatch)["run"]
    assert run.config["variant"]["scorer"]["sigma"] == 5
    assert (run.generations["best_score"] != run.generations["best_objective"]).all()
