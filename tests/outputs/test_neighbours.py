from pathlib import Path

import pytest

from support import parts, run_here, write


@pytest.mark.parametrize("beside", ['"format_version": 99', '"format_version": 1, "partitions": 3'])
def test_a_partition_is_read_though_the_manifest_beside_it_is_not(beside):
    run_here("blast_block", write("in.fa", ">a\nM\n"), "first", num_partitions=1)
    write("first/manifest.json", f'{{"workflow": "w", "papar_version": "9", {beside}}}')
    run_here("blast_block", next(Path("first").glob("part-*")), num_partitions=1)
    assert parts() == [b">a\nM\n"]
