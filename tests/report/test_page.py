from pathlib import Path

from lxml import html

import reference
import samples
from papar_blast import refresh
from support import papar, problems, run_here, write

HOSTILE = "<img src=x onerror=alert(1)>"


def report(*words):
    return html.parse(papar("report", *words).stdout.strip())


def table(page, summary):
    """The cells below the heading of a folded table."""
    rows = page.xpath("//details[summary=$summary]//tr[td]", summary=summary)
    return [row.xpath("td/text()") for row in rows]


def test_the_page_has_each_partitions_figures_and_loads_nothing():
    content = samples.fasta(1, 30)
    run_here("blast_partition", write("in.fa", content), HOSTILE, num_partitions=4)
    page = report(HOSTILE)
    expected = []
    for number, part in enumerate(reference.blast("blast_partition", content, 4)):
        sizes = [*map(reference.residues, reference.fasta_records(part))]
        expected.append([f"part-{number:05d}", str(len(sizes)), f"{sum(sizes):,}"])
    assert [row[:3] for row in table(page, "Partitions")] == expected
    assert page.xpath("(//svg)[1]//title/text()") == [f"{n}: {weight}" for n, _, weight in expected]
    assert page.xpath("//h1/text()") == [HOSTILE]
    assert page.xpath("//img | //script | //*[@src or @href]") == []
    assert Path(f"{HOSTILE}.html").exists()


def test_a_stores_page_has_what_each_generation_changed():
    records = reference.fasta_records(samples.fasta(1, 50))
    for source in (records[:40], records[3:]):
        write("in.fa", b"".join(source))
        refresh("in.fa", "store", 1, direct=True, force=True)
    generations = table(report("store", "-o", "page.html"), "Generations")
    assert [[row[0], *row[2:5]] for row in generations] == [
        ["2", "47", "10", "3"],
        ["1", "40", "40", "0"],
    ]


def test_a_page_never_takes_the_place_of_the_outputs_files():
    run_here("blast_block", write("in.fa", ">a\nMKV\n"), num_partitions=1)
    said = papar("report", "out", "-o", "out/part-00000.fasta", status=2).stderr
    assert said == "papar: out/part-00000.fasta: this is part of out; name a file outside it\n"
    assert problems() == []
