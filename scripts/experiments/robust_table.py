"""Print the table in docs/results/robust.md from the runs of `learning robust`."""

import sys

import numpy as np
from scipy.stats import bootstrap

import stepstones
from stepstones.analysis.statistics import mann_whitney
from stepstones.studies.comparisons import median_text, p_text


def ratio(one, other, axis=-1):
    return np.median(one, axis=axis) / np.median(other, axis=axis)


def against(one, other):
    low, high = bootstrap((one, other), ratio, method="percentile", rng=0).confidence_interval
    return (
        f"{ratio(one, other):.2f} ({low:.2f} to {high:.2f}), p {p_text(mann_whitney(one, other))}"
    )


runs = stepstones.results(sys.argv[1])
stored = list(map(stepstones.load, runs["folder"]))
runs["raw"] = [run.elites["objective"].sum() for run in stored]
runs["corrected"] = [run.corrected_elites["objective"].sum() for run in stored]
runs["name"] = "`" + runs["variant"] + "`"
runs.loc[runs["variant.map.retest_share"] == 0, "name"] += ", no re-tests"
runs.loc[runs["variant.map.reserves"] == 0, "name"] += ", `reserves=0`"
print("| Variant | Genomes × episodes | Raw QD-score | Corrected | Ratio | Held out (s) | Ratio |")
print("|---|---|---|---|---|---|---|")
for (population, episodes), alike in runs.groupby(["population", "episodes"]):
    plain = alike[alike["variant"] == "me_os"]
    for name, group in alike.groupby("name"):
        cells = [name, f"{population} × {episodes}", f"{group['raw'].median():,.0f}"]
        for column in ("corrected", "holdout_objective"):
            cells.append(median_text(group[column]))
            cells.append("" if name == "`me_os`" else against(group[column], plain[column]))
        print(f"| {' | '.join(cells)} |")
