"""The report in Chromium. With STEPSTONES_BROWSER set, as in CI, a missing browser is a failure."""

import json
import os
import shlex
import shutil

import pytest
import yaml

import stepstones

BROWSER = os.environ.get("STEPSTONES_BROWSER") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="no Chromium on PATH, nor STEPSTONES_BROWSER")
LONG = "<b>a_very_long_label_for_a_variant_that_somebody_typed_in_full_%{x}"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of two environments, with 20 variants in one, and a failed, a missing and a copied run."""
    root, tiny = tmp_path_factory.mktemp("runs"), {"population": 12, "generations": 5}
    holdout = {"candidates": 1, "selection_episodes": 2, "test_episodes": 20, "map_episodes": 2}
    game = {"env": {"name": "keepaway_3v2", "max_seconds": 4}, "episodes": 1, "holdout": holdout}
    for variant in ("os", "ns"):
        stepstones.run(variant=variant, output=root, progress=False, **tiny, **game)
    maze = {"env": {"name": "maze_hard", "max_steps": 15}, "output": root / "source"}
    source = stepstones.run(progress=False, **tiny, **maze).folder
    for number in range(22):
        name = LONG if number == 0 else f"variant {min(number, 19)}"
        folder = root / f"seed0-{number:02} it's"
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("digests.json"))
        config = yaml.safe_load((folder / "config.yaml").read_text())
        config["variant"]["name"] = name
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        summary = json.loads((folder / "summary.json").read_text()) | {"variant": name}
        summary |= {"status": "failed", "error": "<b>no luck"} if number == 21 else {}
        (folder / "summary.json").write_text(json.dumps(summary))
    (source / "summary.json").unlink()
    with pytest.warns(UserWarning, match="1 duplicate, 1 failed, 1 missing"):
        return stepstones.report(root)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=flags)


@pytest.fixture(params=[1280, 390])
def page(request, browser, report):
    page, errors = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.set_default_timeout(90_000)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda sent: sent.url.startswith("http") and errors.append(sent.url))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert errors == []


def test_the_page_is_small_readable_and_says_where_it_is_cut(page, report):
    loaded = [report, *report.parent.glob("figures/*.js")]
    assert sum(path.stat().st_size for path in loaded) < 10_000_000
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("b").count() == 0 and page.get_by_text(LONG).count() > 0
    page.wait_for_selector(".cut")
    boxes = page.eval_on_selector_all(
        "figure > .scroll",
        "all => all.map(b => [b.scrollWidth > b.clientWidth + 1, b.parentElement.matches('.cut')])",
    )
    assert all(is_wider == has_cue for is_wider, has_cue in boxes)
    scales = page.eval_on_selector_all(
        ".scroll img", "all => all.map(i => i.width / i.naturalWidth)"
    )
    assert min(scales) * 150 * 10 / 72 > 7  # The pixels of a title of 10 points.


def test_an_animation_is_played_paused_and_stepped_by_keyboard(page):
    figure = page.locator("[data-film]").first
    button, slider, clock = (figure.locator(name) for name in ("button", "input", "output"))
    assert "This episode scores" in figure.inner_text() and clock.inner_text() == "0.0 s, step 0"
    slider.press("ArrowRight")
    assert clock.inner_text() == "0.1 s, step 1"
    assert figure.locator("img").evaluate("image => image.style.translate").startswith("-8.33")
    button.press("Enter")
    page.wait_for_function("slider => slider.value > 2", arg=slider.element_handle())
    slider.press("Home")
    page.wait_for_timeout(300)
    assert (button.inner_text(), slider.input_value()) == ("Play", "0")


def test_an_elite_in_the_scatter_gives_the_command_that_replays_it(page, report):
    cloud = page.locator("details.cloud", has_text="corrected")
    cloud.locator("summary").click()
    cloud.locator("canvas").wait_for()
    cloud.locator("input").first.uncheck()
    drawn = "c => c.querySelector('.plot').data.map(trace => trace.visible)"
    assert cloud.evaluate(drawn) == [False, True]
    cloud.locator(".plot").evaluate(
        "plot => plot.emit('plotly_click', {points: [{curveNumber: 1, pointNumber: 0}]})"
    )
    *command, folder, _, cell = shlex.split(cloud.locator("code").inner_text())
    run = stepstones.load(report.parents[1] / folder)
    genome = run.elites.set_index("cell").loc[int(cell), "genome_id"]
    score = run.corrected_elites.set_index("genome_id").loc[genome, "objective"]
    assert command == ["stepstones", "replay"] and f"objective {score:#.3g}" in cloud.inner_text()

    page.goto((report.parent / "figures" / "end_points.png").as_uri())
    page.go_back()
    cloud.evaluate("details => details.open = true")
    cloud.locator("canvas").wait_for()
    assert cloud.evaluate(drawn) == [box.is_checked() for box in cloud.locator("input").all()]
