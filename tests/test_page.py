"""The report's page, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from runs import HOSTILE, SIZES, showcase, stored, timed

from scaleup import text
from scaleup.report.advice import advise
from scaleup.report.outputs import write_outputs

PLOTTED = (
    "document.getElementById('plot').data.filter(trace => trace.mode === 'lines+markers').map(trace => trace.name)"
)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    made = showcase(tmp_path_factory.mktemp("page") / "run")
    write_outputs([made], made.folder)
    return made


@pytest.fixture
def opened(browser):
    """Opens a folder's page, and fails the test on any error in it, or any request that leaves the file."""
    problems = []

    def open_page(folder, address="", width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request))
        page.goto((folder / "report.html").as_uri() + address)
        return page

    yield open_page
    assert not problems


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (390, "dark")])
def test_every_view_fits_the_window_and_keeps_text_as_text(opened, run, width, theme):
    page = opened(run.folder, width=width, color_scheme=theme)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    for view in page.eval_on_selector_all("#view option", "options => options.map(option => option.value)"):
        page.select_option("#view", view)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#plot .trace").count()
    assert page.title() == "scaleup report" and not page.locator("img").count()
    assert "<img src=x" in page.inner_text("#listed") and "<img src=x" in page.inner_text("#apart")
    red = page.evaluate("parseInt(getComputedStyle(document.body).color.slice(4))")
    assert (red > 128) == (theme == "dark")


@pytest.mark.parametrize(("rows", "features"), [(10**5, 1), (314_159, 1), (10**10, 1), (5 * 10**6, 20)])
def test_its_advice_is_that_of_the_command(opened, run, rows, features):
    page = opened(run.folder, f"#rows={rows}&features={features}")
    _, expected = advise(run, rows, features, {}, 0)
    shown = [row.all_inner_texts() for row in (row.locator("td") for row in page.locator("#advised tbody tr").all())]
    assert [row[0].split()[0] for row in shown] == [one.backend for one in expected] != []
    assert [row[1].replace(",", "") for row in shown] == [text.seconds(one.seconds) for one in expected]
    assert ["extrapolated" in row[-1] for row in shown] == [one.extrapolated for one in expected]
    assert ["would not fit" in row[-1] for row in shown] == [not one.fits_in_ram for one in expected]


def test_a_view_made_by_keyboard_can_be_shared(opened, run):
    page = opened(run.folder)
    assert {"fused", "small"} <= set(page.evaluate(PLOTTED))
    page.get_by_role("checkbox", name="fused").focus()
    page.keyboard.press("Space")
    page.focus("#view")
    page.keyboard.press("ArrowDown")
    page.fill("#digits", "15.5")
    other = opened(run.folder, "#" + page.url.partition("#")[2])
    assert other.input_value("#view") == "row" and other.inner_text("#verdict").startswith("No backend has")
    assert other.evaluate(PLOTTED) == page.evaluate(PLOTTED) and "fused" not in other.evaluate(PLOTTED)


def test_cells_are_sorted_by_value(opened, run):
    page = opened(run.folder)
    page.get_by_text("Every measurement behind the plot").click()
    for first in ("0.001 µs", "1 s"):
        page.locator("#listed").get_by_role("button", name="time").click()
        assert page.locator("#listed td[data-heading=time]").first.inner_text() == first


def test_twelve_runs_can_be_told_apart_and_set_side_by_side(opened, tmp_path):
    names = [f"machine-{index}" for index in range(11)] + [HOSTILE.replace("/", "")]
    runs = [
        stored(tmp_path / name, [timed("fused", n, n * 1e-9 * (1 + index)) for n in SIZES], cpu=name)
        for index, name in enumerate(names)
    ]
    write_outputs(runs, tmp_path)
    page = opened(tmp_path, "#first=0&second=2")
    colours = page.evaluate("document.getElementById('plot').data.map(trace => trace.line.color)")
    assert len(set(colours)) == 12 and page.title() == "scaleup report"
    assert page.inner_text("#duelled").count("machine-0, by 3.0x") == len(SIZES)


def test_long_tables_do_not_bury_the_plot(opened, tmp_path):
    cells = [timed(f"backend-{index}", n, n * 1e-9 * (1 + index)) for index in range(100) for n in SIZES]
    write_outputs([stored(tmp_path, cells)], tmp_path)
    page = opened(tmp_path)
    assert page.locator("#advised tbody tr").count() == 100
    assert page.locator("#advised").bounding_box()["height"] < page.viewport_size["height"]
