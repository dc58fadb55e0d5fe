"""The page and Prefect's artifacts, as real Chromium lays them out."""

import re
import subprocess
import sys
from itertools import combinations, product
from pathlib import Path

import pytest

from browser import expect as expect
from browser import page as page
from papar_flows.report import charts
from papar_flows.report.page import page as report
from report.manifests import history, made_up, skewed
from support import ROOT, write

pytestmark = pytest.mark.slow
MEASURE = Path(__file__).with_name("measuring.js").read_text()
SCHEMES = ("light", "dark")
LONG = "W" * 200
ANNOUNCE = """
from prefect import flow
from papar_flows.orchestration.prefect.artifacts import announce
from papar_flows.storage.schemes import locate
from report.manifests import history, made_up, skewed

@flow(flow_run_name="2000 partitions")
def many():
    announce(locate("out"), made_up(skewed(2000), history=history(1000)), 2.0)

many()
"""


def manifests():
    yield made_up([5], history=history(1))
    for partitions, generations in ((4, 8), (64, 64), (65, 65), (2000, 1000)):
        yield made_up(skewed(partitions), history=history(generations))
    yield made_up([10**12 + n % 3 for n in range(20_000)], history=history(1000, 99_500))
    yield made_up([-1250, 3], LONG, warnings=[LONG], measures=[LONG], **{LONG: LONG})


def luminance(colour):
    """As WCAG 2 defines it."""
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(share * c for share, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def contrast(seen):
    darker, lighter = sorted(map(luminance, (seen["colour"], seen["background"])))
    return (lighter + 0.05) / (darker + 0.05)


def overlap(one, other):
    return all(one[i] < other[i + 2] and other[i] < one[i + 2] for i in (0, 1))


def require_readable(page, width, scheme):
    seen = page.evaluate(MEASURE)
    texts, marks = seen["texts"], seen["marks"]
    labels = [text for text in texts if text["isLabel"]]
    assert labels and marks and seen["width"] <= width
    assert (luminance(texts[0]["background"]) < 0.5) == (scheme == "dark")
    assert [text for text in texts if text["size"] < 12 or contrast(text) < 4.5] == []
    assert [mark for mark in marks if contrast(mark) < 3] == []
    fixed = [each for each in (*texts, *marks) if not each["scrolls"]]
    assert [each for each in fixed if each["box"][0] < 0 or each["box"][2] > width] == []
    pairs = (*combinations(labels, 2), *product(labels, marks))
    assert [(a["text"], b["text"]) for a, b in pairs if overlap(a["box"], b["box"])] == []


def test_the_page_is_readable_on_a_phone_and_a_desk_by_day_and_night(page):
    for manifest in manifests():
        page.goto(write("page.html", report(manifest, manifest.key_field)).resolve().as_uri())
        for width, scheme in ((375, "light"), (375, "dark"), (721, "light"), (1280, "dark")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            require_readable(page, width, scheme)


def test_on_a_phone_an_opened_table_scrolls_by_itself_and_keeps_its_first_column(page):
    page.set_viewport_size({"width": 375, "height": 800})
    page.set_content(report(made_up(skewed(2000), history=history(1000)), "out"))
    for summary in page.locator("summary").all():
        summary.click()
    require_readable(page, 375, "light")
    assert page.get_by_label("Percentiles").evaluate("e => e.scrollWidth <= e.clientWidth")
    heading = page.get_by_label("Generations", exact=True).locator("th")
    assert heading.last.bounding_box()["x"] > 375
    heading.last.scroll_into_view_if_needed()
    first, last = heading.first.bounding_box(), heading.last.bounding_box()
    assert 0 < first["x"] < last["x"] < 375 - last["width"]


def test_the_image_is_readable_by_itself(page):
    page.set_viewport_size({"width": 860, "height": 800})
    for manifest in manifests():
        page.goto(write("image.svg", charts.balance(manifest).image()).resolve().as_uri())
        for scheme in SCHEMES:
            page.emulate_media(color_scheme=scheme)
            require_readable(page, 860, scheme)


@pytest.mark.xdist_group("server")
def test_prefect_shows_the_distribution_and_the_extremes_of_many(server, page, expect, monkeypatch):
    for name, value in {**server.env, "PYTHONPATH": str(ROOT / "tests")}.items():
        monkeypatch.setenv(name, value)
    subprocess.run([sys.executable, write("many.py", ANNOUNCE)], check=True, timeout=300)
    of_run = {"flow_runs": {"id": {"any_": [server.flow_run("2000 partitions")["id"]]}}}
    ids = {each["key"]: each["id"] for each in server.post("artifacts/filter", of_run)}
    page.goto(server.url.removesuffix("/api"))
    page.locator("input[type=password]").fill(server.secret)
    page.keyboard.press("Enter")
    expect(page.locator("input[type=password]")).to_have_count(0)
    base = page.url.partition("/dashboard")[0]
    for key, rows in {
        "partitions": (
            "heaviest part-01333 1,900,000",
            "lightest part-00666 400,000",
            "1,980 more",
        ),
        "changes": ("removed 450 3,000,000 667", "1000 2026-01-04"),
    }.items():
        page.goto(f"{base}/artifacts/artifact/{ids[key]}")
        for row in rows:
            expect(page.get_by_role("row", name=row)).to_be_visible()
        assert page.get_by_role("row").count() < 40
    page.goto(f"{base}/artifacts/artifact/{ids['balance']}")
    expect(page.locator("img[src^='data:image/svg']").last).to_have_js_property("naturalWidth", 860)
