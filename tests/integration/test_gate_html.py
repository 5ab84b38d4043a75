"""report.html in a real browser."""

import re

import pytest

from ansible_collections.shakedown.cluster.plugins.plugin_utils._baselines.model import Baseline
from ansible_collections.shakedown.cluster.plugins.plugin_utils._gate.gate import compare
from ansible_collections.shakedown.cluster.plugins.plugin_utils._reports import directory
from tests.support.browser import chromium
from tests.support.results import cluster_results, hostile_results


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    directory.write_reports(
        folder, compare(Baseline.of_results("main", cluster_results(2)), cluster_results(2, slow=0.6))
    )
    return folder / "report.html"


def contrast(*colours):
    """As WCAG 2 defines it."""

    def luminance(colour):
        channels = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


def test_every_chart_is_drawn_offline_with_its_baseline_behind(browser, report):
    page = browser.open(report)
    assert page.requests == []
    assert page.each("h1") == ["Shakedown FAILED"]
    assert [title.partition(",")[0] for title in page.each("figcaption")] == [
        *("Queue depth over time", "Distribution of queue wait"),
        *("Bandwidth against size", "Bandwidth against size", "Host by host"),
    ]
    order = page.each("svg", "[...e.querySelectorAll('.series path')].map(p => p.parentNode.matches('.baseline'))")
    assert order == [[True, False]] * 2 + [[True, True, False, False]] * 2
    assert min(page.each(".series path", "e.getBoundingClientRect().width")) > 100
    slower = page.each("[aria-label$='gpu00 to gpu01'] .series.c0 path", "e.getBoundingClientRect().top")
    assert slower[1] > slower[0] + 30


def test_the_heat_map_shows_the_slow_pair(browser, report):
    page = browser.open(report)
    assert page.each(".heat .red", "e.title") == ["gpu00 to gpu01: 27 GB/s -40%"]
    assert len(set(page.each(".heat .cell", "getComputedStyle(e).backgroundColor"))) == 2


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_in_light_and_dark(browser, report, scheme):
    page = browser.open(report, scheme)
    [panel] = page.each("header", "getComputedStyle(e).backgroundColor")
    assert (contrast(panel, "rgb(0, 0, 0)") < 2) is (scheme == "dark")
    text = page.each("p, h1 span, th, .tag", "getComputedStyle(e).color") + page.each(
        "svg text", "getComputedStyle(e).fill"
    )
    assert min(contrast(panel, each) for each in set(text)) >= 4.5
    assert min(contrast(panel, each) for each in page.each(".series path", "getComputedStyle(e).stroke")) >= 3


def test_it_fits_a_phone(browser, report):
    assert browser.open(report, width=400).evaluate("document.documentElement.scrollWidth") <= 400


def test_hostile_text_is_shown_as_text(browser, tmp_path):
    directory.write_reports(tmp_path, hostile_results())
    page = browser.open(tmp_path / "report.html")
    assert page.requests == page.each("script, img, a") == []
    for where in ("h2", "figcaption", "svg text", ".legend li", ".heat th", "pre"):
        assert any("<script>alert(1)</script>" in text for text in page.each(where)), where
