"""Tables of runs group them as the page does."""

import json
import warnings

import pandas as pd
import pytest

import stepstones
from stepstones.analysis import plots, statistics
from stepstones.analysis.report import Tree

SIGMAS = ["os, iso_sigma=0.01", "os, iso_sigma=0.1", "os, iso_sigma=1.0"]


def first_output(policy, seed):
    return float(policy([1.0])[0])


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    root = tmp_path_factory.mktemp("ablation")
    env = stepstones.Problem(first_output, 1, 1, noisy=False)
    tiny = {"population": 6, "generations": 2, "jobs": 1, "progress": False}
    swept = {"algorithm.iso_sigma": [0.01, 0.1, 1.0]}
    stepstones.sweep(env=env, algorithm="ga", seed=range(2), output=root, **tiny, **swept)
    return root


def legend(figure):
    return sorted(text.get_text() for text in figure.axes[0].get_legend().get_texts())


def test_python_and_the_page_have_the_same_groups(ablation):
    runs, generations = stepstones.results(ablation), stepstones.generations(ablation)
    (comparison,) = Tree(ablation).comparisons
    on_the_page = {str(record.run.folder): label for label, record in comparison.members}
    for table in (runs, generations):
        assert dict(zip(table["folder"], table["label"], strict=True)) == on_the_page
    with warnings.catch_warnings(action="error"):
        medians = statistics.medians(runs, "holdout_objective").set_index("variant")
        assert len(statistics.pairwise_tests(runs, "holdout_objective", intervals=False)) == 3
        assert legend(plots.curves(generations, "generation", "best_objective", label="")) == SIGMAS
        assert legend(plots.solved_by_budget(runs, budget=9)) == SIGMAS
    assert medians["runs"].to_dict() == dict.fromkeys(SIGMAS, 2)
    expected = runs.groupby("algorithm.iso_sigma")["holdout_objective"].median()
    assert medians.loc[SIGMAS, "median"].tolist() == expected.tolist()


def test_a_group_in_which_a_seed_repeats_gets_a_warning(ablation):
    runs, generations = stepstones.results(ablation), stepstones.generations(ablation)
    with pytest.warns(UserWarning, match="ga pools 3 runs with seed 0.*algorithm.iso_sigma"):
        statistics.medians(runs, "holdout_objective", "algorithm")
    with pytest.warns(UserWarning, match="pools 3 runs"):
        plots.curves(generations, "generation", "best_objective", "algorithm", label="")
    with pytest.warns(UserWarning, match="pools 2 runs.*They differ in env"):
        statistics.medians(pd.concat([runs, runs.assign(env="other")]), "holdout_objective")


@pytest.mark.parametrize("column", ["variant", "label"])
def test_names_that_the_caller_gave_are_obeyed(ablation, column):
    runs = stepstones.results(ablation)
    runs[column] = runs["algorithm.iso_sigma"].map({0.01: "a", 0.1: "b", 1.0: "c"})
    assert sorted(statistics.medians(runs, "holdout_objective")["variant"]) == ["a", "b", "c"]


def test_a_run_that_failed_has_a_label_too(ablation, tmp_path):
    before = stepstones.results(ablation)
    failed = before[(before["label"] == SIGMAS[0]) | (before["seed"] == 1)]["folder"].tolist()
    for number, folder in enumerate(before["folder"]):
        run, copy = stepstones.load(folder), tmp_path / str(number)
        copy.mkdir()
        summary = run.summary | {"format": 1} | ({"status": "failed"} if folder in failed else {})
        (copy / "summary.json").write_text(json.dumps(summary))
        (copy / "config.yaml").write_bytes((run.folder / "config.yaml").read_bytes())
    assert stepstones.results(tmp_path)["label"].tolist() == before["label"].tolist()
