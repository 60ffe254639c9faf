"""The report in Chromium. With STEPSTONES_BROWSER set, as in CI, a missing browser is a failure."""

import io
import json
import os
import shlex
import shutil

import pytest
import yaml
from PIL import Image

import stepstones
from stepstones.analysis.page import drawing
from stepstones.analysis.tree import comparisons

BROWSER = os.environ.get("STEPSTONES_BROWSER") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="no Chromium on PATH, nor STEPSTONES_BROWSER")
LONG = "<b>a_very_long_label_for_a_variant_that_somebody_typed_in_full_%{x}"
DOTS_AN_INCH = 20


def blank_of_its_size(figure):
    """The page's layout depends on a figure's size alone, and painting is slow."""
    size = (figure.get_size_inches() * DOTS_AN_INCH).round().astype(int)
    Image.new("1", tuple(size)).save(file := io.BytesIO(), "PNG")
    return drawing._Drawn({"png": file.getvalue(), "pdf": b""}, {"inches": figure.get_figwidth()})


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of two environments, with 8 variants in one, and a failed, a missing and a copied run."""
    root, tiny = tmp_path_factory.mktemp("runs"), {"population": 12, "generations": 3, "jobs": 1}
    holdout = {"candidates": 1, "selection_episodes": 2, "test_episodes": 20, "map_episodes": 2}
    game = {"env": {"name": "keepaway_3v2", "max_seconds": 2}, "episodes": 1, "holdout": holdout}
    for variant in ("os", "ns"):
        stepstones.run(variant=variant, output=root, progress=False, **tiny, **game)
    maze = {"env": {"name": "maze_hard", "max_steps": 15}, "output": root / "source"}
    source = stepstones.run(progress=False, **tiny, **maze).folder
    for number in range(10):
        name = LONG if number == 0 else f"variant {min(number, 7)}"
        folder = root / f"seed0-{number:02} it's"
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("digests.json"))
        config = yaml.safe_load((folder / "config.yaml").read_text())
        config["variant"]["name"] = name
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        summary = json.loads((folder / "summary.json").read_text()) | {"variant": name}
        summary |= {"status": "failed", "error": "<b>no luck"} if number == 9 else {}
        (folder / "summary.json").write_text(json.dumps(summary))
    (source / "summary.json").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "_saved", blank_of_its_size)
        patch.setattr(drawing, "_FEWEST_FOR_A_CORE", 10**6)
        patch.setattr(comparisons, "MOST_PANELS", 2)
        with pytest.warns(UserWarning, match="1 duplicate, 1 failed, 1 missing"):
            return stepstones.report(root, metrics={"<b>size": lambda run: 1})


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        tab = playwright.chromium.launch(executable_path=BROWSER, args=flags).new_page()
        tab.set_default_timeout(90_000)
        errors = []
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda sent: sent.url.startswith("http") and errors.append(sent.url))
        yield tab, errors


@pytest.fixture
def page(request, tab, report):
    """The report, freshly loaded, at a phone's width unless the test gives another."""
    page, errors = tab
    page.set_viewport_size({"width": getattr(request, "param", 390), "height": 800})
    page.goto(report.as_uri())
    yield page
    assert errors == []


def unfold(page, title):
    page.locator("summary", has=page.get_by_role("heading", name=title)).press("Enter")


@pytest.mark.parametrize("page", [1280, 390], indirect=True)
def test_the_page_is_small_readable_and_says_where_it_is_cut(page, report):
    loaded = [report, *report.parent.glob("figures/*.js")]
    assert sum(path.stat().st_size for path in loaded) < 10_000_000
    assert page.locator("img:visible").count() == 7 and page.evaluate("!window.Plotly")
    page.eval_on_selector_all("details:not(.cloud)", "all => all.forEach(d => d.open = true)")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("b").count() == 0 and page.get_by_text(LONG).count() > 0
    boxes = page.eval_on_selector_all(
        ".scroll",
        """all => all.map(b =>
            [b.scrollWidth > b.clientWidth + 1, b.matches('.cut > *'), b.tabIndex == 0])""",
    )
    assert {tuple(box) for box in boxes} == {(True, True, True), (False, False, False)}
    scales = page.eval_on_selector_all(
        ".scroll img", "all => all.map(i => i.width / i.naturalWidth)"
    )
    assert min(scales) * DOTS_AN_INCH * 8 / 72 > 7  # The pixels of a label of 8 points.


def test_an_animation_is_reached_played_paused_and_stepped_by_keyboard(page):
    unfold(page, "Behaviour")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "Play"
    figure = page.locator("[data-film]").first
    play, back, forward = figure.locator("button").all()
    slider, clock = figure.locator("input"), figure.locator("output")
    # Keep-away's first frame shows the end of its first cycle, and so has 0.1 s painted on it.
    assert "This episode scores" in figure.inner_text() and clock.inner_text() == "0.1 s, step 1"
    slider.press("ArrowRight")
    assert clock.inner_text() == "0.2 s, step 2"
    assert figure.locator("img").evaluate("image => image.style.translate").startswith("-8.33")
    for button, frame in ((forward, "2"), (back, "1"), (back, "0"), (back, "0")):
        button.press("Enter")
        assert slider.input_value() == frame
    play.press("Enter")
    page.wait_for_function("slider => slider.value > 2", arg=slider.element_handle())
    slider.press("Home")
    page.wait_for_timeout(250)
    assert (play.inner_text(), slider.input_value()) == ("Play", "0")


def test_an_elite_that_is_clicked_gives_its_command_and_stays_chosen(page, report):
    unfold(page, "Maps")
    cloud = page.locator("details.cloud", has_text="corrected maps")
    plot = cloud.locator(".plot")
    cloud.locator("summary").click()
    cloud.locator("canvas").wait_for()
    cloud.locator("input").first.uncheck()
    drawn = "plot => plot.data.slice(0, 2).map(trace => trace.visible)"
    assert plot.evaluate(drawn) == [False, True]
    assert "B: ball distance (m)" in cloud.inner_text()

    def press_on(point, moved):
        plot.evaluate(
            """(plot, [pointNumber, clientX]) => {
                plot.emit('plotly_hover', {points: [{curveNumber: 1, pointNumber}]});
                plot.dispatchEvent(new PointerEvent('pointerdown'));
                plot.dispatchEvent(new PointerEvent('pointerup', {clientX}));
                const frame = () => new Promise(requestAnimationFrame);
                return frame().then(frame).then(frame);
            }""",
            [point, moved],
        )

    press_on(0, moved=0)
    press_on(1, moved=40)
    assert plot.evaluate("plot => plot.data[2].x.join() == plot.data[1].x[0]")
    *command, folder, _, cell = shlex.split(cloud.locator("code").inner_text())
    run = stepstones.load(report.parents[1] / folder)
    genome = run.elites.set_index("cell").loc[int(cell), "genome_id"]
    elite = run.corrected_elites.set_index("genome_id").loc[genome]
    assert command == ["stepstones", "replay"]
    for words in (
        f"objective {elite['objective']:#.3g} in cell {elite['cell']:.0f} of elites_corrected.csv",
        f"cell {cell} of elites.csv",
        f"the folder “{report.parents[1].name}”",
    ):
        assert words in cloud.inner_text()

    page.goto((report.parent / "figures" / "end_points.png").as_uri())
    page.go_back()
    cloud.evaluate("cloud => cloud.open = cloud.closest('.section').open = true")
    cloud.locator("canvas").wait_for()
    assert plot.evaluate(drawn) == [box.is_checked() for box in cloud.locator("input").all()]
