"""The thesis's coded variants against plain calculations, and the studies of its future work."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stepstones
from stepstones.config.composer import Composer
from stepstones.registry import YIELDING, registry
from stepstones.studies import report
from stepstones.studies.breytenbach.as_coded import figures
from stepstones.studies.breytenbach.as_coded.treatments import CONTRASTS, CONTROLS, SAME_AS
from stepstones.studies.breytenbach.treatments import VARIANTS
from stepstones.studies.choice import build
from stepstones.studies.ledger import Ledger
from stepstones.testing import check_plugin

GAME = {"env": {"name": "keepaway_3v2", "max_seconds": 12}, "algorithm": "hyperneat"}
SMALL = {**GAME, "population": 70, "episodes": 2}
TINY = {"population": 8, "generations": 2, "episodes": 1, "env": {"max_seconds": 9}}


def measured(search, batch):
    """Return a dict of measures for each genome of a batch."""
    return [dict(zip(search.task.measures, row, strict=True)) for row in batch.measures.tolist()]


def excess(first, second):
    return sum(max(0, a - b) for a, b in zip(first, second, strict=True)) / 3


def coded_cell(measures):
    values = measures["ball_touches"], measures["dispersion"] * 2 / 3, measures["ball_distance"]
    return tuple(math.floor(round(value * 10, 6)) for value in values)


@pytest.mark.parametrize("by_text", [None, "behaviour", "distance", "neighbours"])
def test_novelty_equals_a_plain_calculation(searched, by_text):
    scorer = {by_text: "text"} if by_text else {}
    search, archive = searched(0, variant={"name": "ns_as_coded", "scorer": scorer}, **SMALL), []
    distance = math.dist if by_text == "distance" else excess
    for _ in range(3):
        before = search.scorer.state()
        batch = search.step()
        points = [
            (hold_time, row["ball_touches"], row["dispersion"] * 2 / 3)
            for hold_time, row in zip(batch.objectives, measured(search, batch), strict=True)
        ]
        points = batch.behaviours.tolist() if by_text == "behaviour" else points
        expected = []
        for index, point in enumerate(points):
            peers = sorted(distance(peer, point) for peer in points[:index] + points[index + 1 :])
            archived = [distance(point, old) for old in archive]
            if by_text == "neighbours":
                expected.append(sum(sorted(peers + archived)[:15]) / 15)
            else:
                expected.append((sum(peers[:15]) + sum(archived)) / (15 + len(archive)))
        ranked = sorted(range(len(points)), key=lambda index: -expected[index])
        archive += [points[index] for index in ranked[:10] if expected[index] > 0.03]

        row = search.history[-1]
        assert (row["archive_size"], row["mean_score"]) == pytest.approx(
            (len(archive), np.mean(expected))
        )
        search.scorer.restore(before)
        scores = search.scorer.score(batch)
        assert scores == pytest.approx(expected)
        ranks = pd.DataFrame({"novelty": scores, "hold time": batch.objectives}).rank()
        assert row["novelty_correlation"] == pytest.approx(ranks.corr().iloc[0, 1])
    assert archive


@pytest.mark.parametrize(("variant", "share"), [("me_os_as_coded", 0.6), ("me_ns_as_coded", 0.1)])
def test_the_map_and_its_survivors_equal_a_plain_calculation(searched, variant, share):
    search = searched(0, variant={"name": variant, "map": {"owners_survive": share}}, **SMALL)
    population, cells, seen, expected, limited = search.algorithm.population, {}, {}, set(), False
    for _ in range(6):
        batch = search.step()
        # A survivor is the same array again. `seen` keeps the arrays, so that no id is used twice.
        assert {id(genome) for genome in batch.genomes} & seen.keys() == expected
        assert search.history[-1]["children"] == len(batch) - len(expected)
        assert len({id(genome) for genome in batch.genomes}) == 70
        seen |= {id(genome): genome for genome in batch.genomes}

        rows = zip(batch.genomes, batch.objectives, measured(search, batch), strict=True)
        for genome, hold_time, measures in rows:
            if hold_time > cells.get(coded_cell(measures), (-1,))[0]:
                cells[coded_cell(measures)] = hold_time, id(genome)
        elites = search.map.elites()
        assert list(zip(elites.objectives, map(id, elites.genomes), strict=True)) == [
            cells[cell] for cell in sorted(cells)
        ]

        owners, by_species = {owner for _, owner in cells.values()}, defaultdict(list)
        for key, member in population.members.items():
            if id(member.genes) in owners:
                species = population.species_set.genome_to_species[key]
                by_species[species].append((member.fitness, key, id(member.genes)))
        limit = round(share * 70)
        expected = {each[2] for group in by_species.values() for each in sorted(group)[-limit:]}
        limited |= any(len(group) > limit for group in by_species.values())
    assert limited or share == 0.6


@pytest.mark.parametrize(("hybrid", "novelty"), SAME_AS.items())
def test_a_coded_hybrid_repeats_novelty_search_exactly(searched, hybrid, novelty):
    first, second = (searched(4, variant=f"{name}_as_coded", **SMALL) for name in (hybrid, novelty))
    assert first.history == second.history
    assert first.settings.variant.model_dump(exclude={"name"}) == (
        second.settings.variant.model_dump(exclude={"name"})
    )


def test_a_map_whose_owners_do_not_survive_changes_no_search(searched):
    coded, text = (searched(3, variant=name, **SMALL) for name in ("os_as_coded", "os"))
    assert np.array_equal(coded.latest.objectives, text.latest.objectives)


@pytest.mark.parametrize(
    ("algorithm", "variant"), [("hyperneat", "me_ns_as_coded"), ("neat", "me_os_as_coded")]
)
def test_the_parts_keep_their_contracts(algorithm, variant):
    check_plugin(algorithm, variant, env=GAME["env"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("env=maze_hard variant=ns_as_coded", "needs Keep-away's measures"),
        ("env=maze_hard variant=os_as_coded", "needs Keep-away's measures"),
        ("env=keepaway_3v2 variant=me_os_as_coded algorithm=ga", "needs algorithm=hyperneat or"),
        ("env=keepaway_3v2 variant=me_os_as_coded variant.map_share=0.5", "must be 0"),
        ("env=keepaway_3v2 variant=me_os_as_coded variant.survivors=0.5", "must be 0"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(cli, arguments, message):
    code, _, error = cli("run", *arguments.split())
    assert code == 1 and message in error


def test_the_names_give_way_to_a_program_that_had_taken_them():
    names = {name for kind in registry().entries.values() for name in kind if "as_coded" in name}
    names |= {name for name in Composer().options("study") if name.startswith("keepaway_")}
    assert names - YIELDING == {"keepaway_mutation", "keepaway_select", "keepaway_transfer"}

    class Mine(stepstones.Study):
        def stages(self):
            yield "Nothing", []

    stepstones.register(lambda registrar: registrar.study("keepaway_long", Mine))
    assert type(build(Composer(), "keepaway_long", {})) is Mine


def test_the_predictions_go_by_the_planned_seeds_and_need_enough_generations():
    tables = Ledger(Path(__file__).parents[2] / "docs/studies/keepaway_as_coded").tables()
    runs = tables["runs"]
    tables["elites"] = tables["elites"].groupby(["job", "grid"]).head(20)  # For speed.
    level = figures._predictions(tables).set_index("prediction").loc["P1a"]
    for column, chosen in (("measured", runs.query("seed < 110")), ("on all seeds", runs)):
        medians = chosen.groupby("variant")["best_objective"].median()
        assert f"{medians['ns_as_coded']:.1f} v {medians['os_as_coded']:.1f} s" in level[column]

    short = figures._predictions(tables | {"runs": runs.assign(late_children=np.nan)})
    assert short.query("result == 'not tested'")["prediction"].tolist() == ["P3a", "P3c"]


def finished(name, folder, **run):
    """Run one seed of a study at a tiny size, and return it with its report's tables by name."""
    composer = Composer()
    composer.multirun = True
    study = build(composer, name, {"output": folder, "seeds": 1, "run": TINY | run})
    study.run(["hydra/launcher=basic"])
    assert not study.errors
    items = [item for section in report.sections_of(study) for item in section.items]
    return study, {item.name: item.frame for item in items if hasattr(item, "frame")}


@pytest.mark.slow
def test_the_study_by_text_and_by_code(tmp_path):
    study, shown = finished("keepaway_as_coded", tmp_path, generations=13)
    runs = stepstones.results(tmp_path)
    assert len(runs) == 10 + len(CONTROLS) == len(shown["scores"])
    weights = runs.groupby(runs["variant"].str.endswith("_as_coded"))["algorithm.initial_weight"]
    assert weights.agg(set).to_dict() == {False: {1}, True: {5}}
    assert len(shown["causes"]) == len(CONTRASTS) and len(shown["predictions"]) == 8
    assert shown["paper_verdicts"]["claim"].tolist() == [f"K{n}" for n in range(1, 12)]

    # Filing a coded run in the text's grid gives the map that the text's variant would keep.
    settings = study.run_settings(variant="os", **{"algorithm.initial_weight": 5})
    search = study.search(settings, 100)
    while not search.done:
        search.step()
    filed = study.tables()["elites"].query("job == 'os_as_coded-100' and grid == 'text'")
    assert filed["cell"].tolist() == search.map.cells(search.map.elites()).tolist()
    assert filed["objective"].tolist() == pytest.approx(search.map.elites().objectives, abs=0.006)


@pytest.mark.slow
def test_the_study_over_the_proposed_descriptors(tmp_path):
    _, shown = finished("keepaway_descriptors", tmp_path)
    run = stepstones.load(stepstones.results(tmp_path).set_index("variant")["folder"]["me_ns"])
    assert list(run.summary["task"]["axes"]) == [
        "distance_travelled",
        "pass_length",
        "pass_opening",
    ]
    row = shown["scores"].set_index("variant").loc["me_ns"]
    assert row["genes, champion"] == run.summary["champion_size"]
    size = run.generations["genome_size"].iloc[-1]
    assert float(row["genes, last generation"]) == pytest.approx(size, abs=0.06)
    assert row["cells, corrected"] == len(run.corrected_elites)


@pytest.mark.parametrize(
    ("name", "keepers", "generations"),
    [
        ("keepaway_variants", 4, 270),
        ("keepaway_variants_5v4", 5, 270),
        ("keepaway_variants_6v5", 6, 270),
        ("keepaway_long", 3, 1000),
    ],
)
def test_the_protocols_of_the_future_work(name, keepers, generations, tmp_path):
    study = build(Composer(), name, {"scale": "paper", "output": Path(tmp_path)})
    runs = [job.run.settings for job in next(study.stages())[1] if job.run]
    assert len(runs) == 6 * 20
    assert {(run.env.keepers, run.generations) for run in runs} == {(keepers, generations)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "table", "keepers"),
    [
        ("keepaway_variants_5v4", "scores", 5),
        ("keepaway_variants_6v5", "scores", 6),
        ("keepaway_long", "paper_scores", 3),
    ],
)
def test_a_protocol_of_the_future_work_runs_to_its_report(name, table, keepers, tmp_path):
    holdout = {"candidates": 1, "selection_episodes": 1, "test_episodes": 5, "map_episodes": 1}
    _, shown = finished(name, tmp_path, holdout=holdout)
    assert shown[table]["variant"].tolist() == list(VARIANTS)
    assert stepstones.results(tmp_path)["env.keepers"].tolist() == [keepers] * 6
