"""What is shown of many partitions and generations, against plain arithmetic."""

import re

import numpy as np
import pytest
from lxml import etree, html

from papar_flows.report import charts, tables
from papar_flows.report.figures import short
from papar_flows.report.page import page
from report.manifests import history, made_up, skewed

AWKWARD = {
    "equal": [7] * 2000,
    "empty": [0] * 2000,
    "mostly empty": [0] * 1999 + [5],
    "nearly equal": [10**12 + n % 3 for n in range(2000)],
    "fractions": [(n + 1) / 7e4 for n in range(65)],
    "signed": [n - 50 for n in range(101)],
    "skewed": skewed(2001),
}


def tips(chart, colour):
    return html.fromstring(chart.figure()).xpath(f"//rect[@class='{colour}']/title/text()")


def whole(text):
    return int(text.replace(",", ""))


@pytest.mark.parametrize("weights", AWKWARD.values(), ids=AWKWARD)
def test_the_percentiles_are_numpys_and_name_a_partition_of_that_weight(weights):
    rows = tables.weight_percentiles(made_up(weights))[1:]
    expected = np.percentile(weights, [100, 99, 90, 50, 10, 1, 0], method="inverted_cdf").tolist()
    assert [weights[int(row[1][5:])] for row in rows] == expected
    assert [row[2] for row in rows] == [f"{weight:,}" for weight in expected]


@pytest.mark.parametrize("weights", AWKWARD.values(), ids=AWKWARD)
def test_the_histogram_counts_each_partition_once_in_a_few_bars(weights):
    chart = charts.balance(made_up(weights))
    counts = [whole(tip.split()[2]) for tip in tips(chart, "bar") + tips(chart, "heaviest")]
    assert sum(counts) == len(weights) and len(counts) <= 42
    assert not re.search(r"\b(nan|inf)\b", page(made_up(weights), "out"))


def test_the_histogram_puts_partitions_at_their_distance_from_the_mean():
    chart = charts.balance(made_up([100] * 96 + [40, 80, 80, 200]))
    assert tips(chart, "bar") == [
        "about -60%: 1 partition",
        "about -20%: 2 partitions",
        "about 0%: 96 partitions",
    ]
    assert tips(chart, "heaviest") == ["about +100%: 1 partition"]
    assert chart.caption.endswith("part-00099 with 200; the lightest is part-00096 with 40.")


def test_a_bars_height_is_in_proportion_to_its_weight():
    drawn = html.fromstring(charts.balance(made_up([10, 40, 20])).figure())
    first, *others = map(float, drawn.xpath("//rect[title]/@height"))
    assert [height / first for height in others] == pytest.approx([4, 2], rel=0.01)


def test_a_long_table_has_both_ends_and_counts_what_is_between():
    weights = skewed(2000)
    rows = tables.partitions(made_up(weights), 20)[1:]
    assert rows.pop(10)[0] == "1,980 more"
    descending = sorted(weights, reverse=True)
    assert [weights[int(row[0][5:])] for row in rows] == descending[:10] + descending[-10:]


def test_a_column_of_many_partitions_hides_no_extreme():
    weights = skewed(1990)
    manifest = made_up(weights)
    pieces = [slice(start, start + 50) for start in range(0, 1990, 50)]
    named = [
        re.findall(r"part-(\d+): ([\d,]+)", t) for t in tips(charts.weights(manifest), "strong")
    ]
    assert all(weights[int(n)] == whole(weight) for pair in named for n, weight in pair)
    assert [[whole(weight) for _, weight in pair] for pair in named] == [
        [min(weights[piece]), max(weights[piece])] for piece in pieces
    ]
    keys = np.array([partition.key_percentiles for partition in manifest.partitions])
    boxes = [tip.split(": ")[1].split(", ") for tip in tips(charts.keys(manifest), "bar")]
    assert [[*map(float, box)] for box in boxes] == [
        pytest.approx([*run[:, :2].min(0), np.median(run[:, 2]), *run[:, 3:].max(0)], abs=0.5)
        for run in (keys[piece] for piece in pieces)
    ]
    assert "from 160 in part-00000 to 260 in part-00072" in charts.keys(manifest).caption


@pytest.mark.parametrize("first", [1, 501])
def test_a_thousand_generations_show_their_range_and_name_the_largest_changes(first):
    lines = history(1000, first)
    records = [line["records"] for line in lines]
    columns = [re.findall(r": ([\d,]+), with", tip) for tip in tips(charts.growth(lines), "bar")]
    assert [[*map(whole, column)] for column in columns] == [
        [min(records[at : at + 20]), max(records[at : at + 20])] for at in range(0, 1000, 20)
    ]
    rows = tables.history_extremes(made_up([1], history=lines))[1:4]
    refreshes = lines[1:] if first == 1 else lines
    for (name, usual, most, generation), expected in zip(
        rows, ("added", "removed", "moved"), strict=True
    ):
        values = sorted(line[expected] for line in refreshes)
        assert (name, whole(usual), whole(most)) == (expected, values[499], values[-1])
        assert lines[int(generation) - first][name] == values[-1]


def test_the_page_does_not_grow_with_the_partitions():
    some, many = (len(page(made_up(skewed(count)), "out")) for count in (2000, 20_000))
    assert many < 1.1 * some


def test_users_text_stays_text_in_the_page_and_in_the_image():
    word = '"><script>&\x01\udcff'
    for count in (4, 2000):
        manifest = made_up(skewed(count), word)
        image = etree.fromstring(charts.balance(manifest).image().encode())
        assert r'"><script>&\x01\udcff' in "".join(image.itertext())
        assert "<script" not in page(manifest, word)


def test_a_short_number_that_rounds_up_takes_the_next_unit():
    assert [*map(short, (999.7, 999_800, -1250, 0.25, 0))] == ["1k", "1M", "-1.25k", "0.25", "0"]
