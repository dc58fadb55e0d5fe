"""Partitioning FASTA, beside seqkit."""

import inputs
from timing import PAPAR, require


def partition(source, options="", workflow="blast_partition", output="out"):
    return f"{PAPAR} run {workflow} {source} {output} --num-partitions 16 --quiet {options}"


def run(bench):
    require("seqkit", "seqkit")
    big, small = inputs.proteins(bench.folder), inputs.proteins(bench.folder, 600_000)
    two, one, tight = (
        "`blast_partition`, 2 ranks",
        "`blast_partition`, 1 rank",
        "`blast_partition --memory 256M`",
    )
    tenth, split, sort = (
        "`blast_partition`, a tenth of the input",
        "`seqkit split2`",
        r"`seqkit sort -l \| seqkit split2`",
    )
    in_order = "The same, read in file order"
    seconds = bench.compare(
        {
            two: partition(big, "--direct --ranks 2"),
            one: partition(big, "--direct --ranks 1"),
            tight: partition(big, "--direct --ranks 2 --memory 256M"),
            in_order: f"PAPAR_PAYLOAD=stream {partition(big, '--direct --ranks 2 --memory 256M')}",
            tenth: partition(small, "--direct --ranks 2"),
            "`blast_balanced`": partition(big, "--direct --ranks 2", "blast_balanced"),
            split: f"seqkit split2 --quiet -j 2 -p 16 -O out {big}",
            "`cp` of the FASTA": f"mkdir out && cp --reflink=never {big} out/",
        }
    )
    seconds |= bench.compare(
        {sort: f"seqkit sort --quiet -j 2 -l {big} | seqkit split2 --quiet -j 2 -p 16 -O out"}, 1
    )
    bench.at_least("Speed against seqkit's sort and split", seconds[sort] / seconds[two], 20, "x")
    bench.at_least("Speed against `seqkit split2` alone", seconds[split] / seconds[two], 1, "x")
    bench.at_least("Speed of 2 ranks against 1", seconds[one] / seconds[two], 1.5, "x")
    bench.at_most(
        "Time against `cp`; the aim is 2x", seconds[two] / seconds["`cp` of the FASTA"], 2.5, "x"
    )
    bench.at_most("In file order, against mapped", seconds[in_order] / seconds[tight], 1.6, "x")
    bench.at_most("Memory of all processes", bench.peak(two) / 1e6, 1000, " MB")
    bench.at_most("FASTA: time with `--memory 256M`", seconds[tight] / seconds[two], 2, "x")
    bench.at_most("FASTA: memory with `--memory 256M`", bench.peak(tight) / 1e6, 256 + 400, " MB")
    bench.at_most("FASTA: time for ten times the records", seconds[two] / seconds[tenth], 11, "x")
