"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import stepstones

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def example_in(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Other tests have the other cores.
    names = {}
    exec("\n".join(blocks(ROOT / name, "python")), names)
    return names


def test_the_readmes_example_solves_the_hard_maze(tmp_path, monkeypatch):
    assert example_in("README.md", tmp_path, monkeypatch)["info"]["is_success"]


def test_the_other_examples(tmp_path, monkeypatch):
    mazes = example_in("docs/mazes.md", tmp_path, monkeypatch)
    assert mazes["truncated"] and mazes["info"]["maze_seed"] == 7
    assert example_in("docs/robocup.md", tmp_path, monkeypatch)["outcome"] in ("out", "taken")


def test_the_examples_of_vectors_and_objectives(tmp_path, monkeypatch):
    names = example_in("docs/vectors.md", tmp_path, monkeypatch)
    assert abs(names["best"]).max() < 0.01
    assert names["run"].summary["holdout_hypervolume"] > 0.86


def test_the_examples_of_a_problem_and_a_team(tmp_path, monkeypatch):
    network = example_in("docs/problems.md", tmp_path, monkeypatch)["network"]
    assert network([0, 1]) > 0 > network([1, 1])
    assert example_in("docs/environments.md", tmp_path, monkeypatch)["infos"]["keeper_0"]["cycles"]


def test_the_examples_from_python(tmp_path, monkeypatch):
    names = example_in("docs/python.md", tmp_path, monkeypatch)
    assert names["table"]["variant"].tolist() == ["ns", "ns", "os", "os"]
    assert "Results of a" in names["page"].read_text("utf-8")
    best = names["stopped"].generations["best_objective"]
    assert best.iloc[-1] > 100 >= best.iloc[:-1].max() or len(best) == 1
    assert names["search"].run.summary["solved_at"] == names["search"].solved_at > 0


@pytest.mark.parametrize(
    ("index", "arguments"),
    [
        (0, lambda names: {"variant": {"scorer": names["Outlier"]}}),
        (1, lambda names: {"variant": {"map": names["Coarse"], "map_share": 0.6}}),
        (2, lambda names: {"algorithm": names["HillClimber"], "variant": "me_os"}),
        (3, lambda names: {"env": names["env"], "variant": "me_os"}),
    ],
    ids=["scorer", "map", "algorithm", "environment"],
)
def test_a_part_of_your_own_takes_under_30_lines(index, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, names = blocks(ROOT / "docs" / "plugins.md", "python")[index], {}
    assert len([line for line in script.splitlines() if line]) < 30
    assert "from stepstones" not in script and "import stepstones." not in script
    exec(script, names)
    generations = names["run"].generations
    assert generations["qd_score"].iloc[-1] >= generations["qd_score"].iloc[0] > 0
    assert names["run"].summary["status"] == "finished" and names["run"].summary["to_register"]
    stepstones.testing.check_plugin(**arguments(names))


def test_the_config_file_of_the_manual(cli, tmp_path):
    (tmp_path / "sweep.yaml").write_text(blocks(ROOT / "docs" / "hydra.md", "yaml")[0])
    out = cli("run", "--config-dir", ".", "--config-name", "sweep", "--cfg", "job")[1]
    assert out.count("rules: strict") == out.count("population: 60") == 20


@every_page
def test_run_commands_are_accepted(page, cli):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        needs_more = re.search(
            "simple_ga|aurora|envpool|optuna|Lunar|Hopper|mpe2|init_from|opponent|--cfg", line
        )
        if line.startswith("stepstones run ") and not needs_more:
            code, _, error = cli(*shlex.split(line, comments=True)[1:], "--cfg", "job")
            assert code == 0, f"{line}: {error}"


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_summarys_entries_are_all_explained():
    run = stepstones.load(next((ROOT / "tests" / "data" / "format_1").rglob("seed*")))
    page = (ROOT / "docs" / "reference" / "run_folder.md").read_text("utf-8")
    assert [key for key in run.summary if f"`{key}`" not in page] == []
