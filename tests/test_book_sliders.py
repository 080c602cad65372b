"""The site that `make book SLIDERS=yes` built, opened from disk in offline Chromium."""

import hashlib
import json
import math
import shutil

import pytest

from dfe_lib.data.shipped import NOTEBOOK_PATHS, SHIPPED

pytestmark = pytest.mark.book
BOOK = SHIPPED / "build" / "book"
SLIDER_STEMS = sorted(path.stem for path in NOTEBOOK_PATHS if "Sliders(" in path.read_text("utf-8"))
SLIDER_PAGES = ["docs/book/index", *(f"notebooks/{stem}" for stem in SLIDER_STEMS)]
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE_VIEWPORT = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable_path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)
        yield browser.new_page(viewport=PHONE_VIEWPORT, offline=True)


@pytest.mark.parametrize("stem", SLIDER_STEMS)
def test_book_has_a_frame_for_each_slider_position(stem):
    directory = BOOK / "_static" / stem
    controls = json.loads((directory / "manifest.json").read_text("utf-8"))["controls"]
    digests = [hashlib.sha256(path.read_bytes()).digest() for path in directory.glob("*.webp")]
    assert len(digests) == math.prod(len(control["labels"]) for control in controls)
    assert len(set(digests)) > len(digests) / 2  # in lesson 7, τ has no effect if λ is 0


@pytest.mark.parametrize("name", SLIDER_PAGES)
def test_slider_changes_the_frame_at_phone_width(page, name):
    page.goto((BOOK / f"{name}.html").as_uri())
    image = page.locator(".sliders img")
    sliders = page.get_by_role("slider").all()
    assert sliders
    for slider in sliders:
        labels = json.loads(slider.get_attribute("data-labels"))
        frame_urls = set()
        for key, expected_label in [("End", labels[-1]), ("Home", labels[0])]:
            slider.press(key)
            assert slider.get_attribute("aria-valuetext") == expected_label
            assert slider.locator("+ span").text_content() == expected_label
            frame_urls.add(image.evaluate("image => image.decode().then(() => image.currentSrc)"))
        assert len(frame_urls) == 2
    assert image.bounding_box()["width"] > 0.85 * PHONE_VIEWPORT["width"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("query", "expected_page"), [("open-set", "your-faces.html"), ("grayscale", "glossary.html")]
)
def test_search_lists_the_defining_page_first(page, query, expected_page):
    page.goto(f"{(BOOK / 'search.html').as_uri()}?q={query}")
    assert expected_page in page.locator("ul.search a").first.get_attribute("href")


@pytest.mark.parametrize(
    ("name", "selector"),
    [("docs/baselines", ".table-wrapper"), ("notebooks/05_table2", "div.text_html")],
)
def test_wide_table_keeps_row_labels_at_phone_width(page, name, selector):
    page.goto((BOOK / f"{name}.html").as_uri())
    scroll_offsets = []
    for container in page.locator(f"{selector}:has(table)").all():
        label = container.locator("tr > :first-child").last
        initial_x = label.bounding_box()["x"]
        scroll_offsets.append(container.evaluate("box => (box.scrollLeft = 60, box.scrollLeft)"))
        assert label.bounding_box()["x"] == pytest.approx(initial_x, abs=5)
    assert max(scroll_offsets) > 10
