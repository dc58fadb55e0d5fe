"""The store on its own, with generations of edges: it knows no format."""

import os
from pathlib import Path

from papar_flows.outputs.rollback import rollback
from papar_flows.outputs.store import Changes, Store, held_for_reading
from support import manifest, papar, parts, problems, run_here, write


def refresh(edges, keep=9):
    with Store("store") as store:
        draft, current = store.new_draft(), store.current()
        written = run_here("edge_cut", write("in", edges), draft.folder, num_partitions=1)
        changes = Changes(added=1, removed=0, moved=0, bytes_written=len(edges))
        store.publish(draft, written, changes, current)
        store.prune(keep)


def test_generations_of_a_graph_are_published_reported_rolled_back_and_pruned():
    refresh("1\t2\n")
    with held_for_reading(Path("store")) as first:
        refresh("1\t2\n2\t3\n", keep=1)
        assert parts(first) == [b"1\t2\n"]
    assert parts("store/current") == [b"1\t2\n2\t3\n"]
    assert not problems("store")
    history = manifest("store/current")["history"]
    assert [(past["generation"], past["records"]) for past in history] == [(1, 1), (2, 2)]
    assert "Records by generation" in Path(papar("report", "store").stdout.strip()).read_text()
    assert rollback("store")["generation"] == 1
    refresh("3\t4\n", keep=2)
    assert manifest("store/current")["parent"] == 1
    assert sorted(os.listdir("store/generations")) == ["000001", "000003"]


def test_only_the_data_files_of_an_output_are_read_again():
    content = write("in.fa", ">a\nM\n").read_bytes()
    made = run_here("blast_block", "in.fa", "tagged", num_partitions=1, output_format="fasta:tag=x")
    assert {file["role"] for file in made["partitions"][0]["files"]} == {"data", "index"}
    run_here("blast_block", "tagged", num_partitions=1)
    assert parts() == [content]
    # The same extension on another format's file is data.
    run_here("edge_cut", write("edges.ids", "1\t2\n"), "cut", num_partitions=1)
    run_here("edge_cut", "cut", "again", num_partitions=1)
    assert Path("again/part-00000.ids").read_text() == "1\t2\n"
