import io
import shutil

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from tests.report.pages import HOSTILE

pytestmark = pytest.mark.peer("chromium")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser_page(full_report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, problems = browser.new_page(offline=True), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        own = ("data:", full_report.as_uri())
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(full_report.as_uri())
        yield page, problems
        browser.close()


@pytest.fixture
def page(browser_page):
    page, problems = browser_page
    page.set_viewport_size({"width": 1200, "height": 900})
    yield page
    assert problems == []


def test_pictures_load_and_names_stay_text(page):
    assert page.evaluate("[...document.images].every(image => image.complete && image.naturalWidth > 0)")
    assert page.locator("h1").inner_text() == "A <i>study</i>"
    assert HOSTILE in page.locator("#loci td:first-child").all_inner_texts()


def test_every_link_leads_to_its_section(page):
    targets = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
    assert len(targets) > 10 and all(page.locator(target).count() == 1 for target in set(targets))
    page.locator("#loci").get_by_role("link", name=HOSTILE).click()
    assert page.locator(":target h2").inner_text().startswith(HOSTILE)
    assert 0 <= page.locator(":target").bounding_box()["y"] < 100


@pytest.mark.parametrize(
    ("title", "column", "ascending"),
    [("Relative risk", "beta", True), ("p", "neg_log_10_p_value", False), ("Position", "number", True)],
)
def test_loci_sort_both_ways(page, study, title, column, ascending):
    loci = study.scan.loci.assign(number=study.scan.loci["chromosome"].astype(int))
    expected = loci.sort_values(column, ascending=ascending)["variant_id"].tolist()
    for order in (expected, expected[::-1]):
        page.locator(f'#loci button:text-is("{title}")').click()
        assert page.locator("#loci td:first-child").all_inner_texts() == order


def test_hovering_over_each_drawn_hit_names_it(page, study):
    plot = page.locator("#screen img").first
    pixels = imread(io.BytesIO(plot.screenshot()))[..., :3]
    down, across = np.nonzero(np.abs(pixels - np.array([213, 94, 0]) / 255).max(axis=2) < 0.05)
    order, named = np.argsort(across), []
    for spot in np.split(order, np.flatnonzero(np.diff(across[order]) > 5) + 1):
        plot.hover(position={"x": across[spot].mean(), "y": down[spot].mean()})
        page.wait_for_selector("#tip")
        named.append(page.locator("#tip").inner_text().splitlines()[0])
    assert named == study.causal


def test_nothing_overflows_a_phone_or_a_printed_page(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    width = page.evaluate("document.documentElement.scrollWidth")
    page.emulate_media(media="screen")
    assert width <= 680
