"""``make bench-hadoop``: a sort beside TeraSort, and the paper's two workflows on Hadoop and on MPI."""

import os
import subprocess

import inputs
from timing import PAPAR

ROWS, REDUCERS = 10_000_000, 4
QUIET = "2>hadoop.log || { tail hadoop.log; false; }"
TERA = """<input id="tera"><input_format>binary</input_format><element>
  <value name="key" type="String" length="10"/><value name="value" type="String" length="90"/>
</element></input>"""
SORT = f"""<workflow id="sort">
  <arguments>
    <param name="input_path" type="path" format="tera"/><param name="output_path" type="path"/>
  </arguments>
  <operators>
    <operator id="sort" operator="Sort">
      <param name="inputPath" value="$input_path"/><param name="outputPath" value="sorted"/>
      <param name="key" value="key"/>
    </operator>
    <operator id="distr" operator="Distribute">
      <param name="inputPath" value="sorted"/><param name="outputPath" value="$output_path"/>
      <param name="policy" value="block"/><param name="numPartitions" value="{REDUCERS}"/>
    </operator>
  </operators>
</workflow>"""


def run(bench):
    if not os.environ.get("WITH_HADOOP"):
        raise SystemExit("this suite starts its own cluster: make bench-hadoop")
    for part in (_sort, _paper):
        if (bench.only or "") in part.__name__:
            part(bench)


def _clear():
    subprocess.run(["hadoop", "fs", "-rm", "-r", "-f", "/out"], check=True, capture_output=True)


def _digest(files):
    return subprocess.check_output(f"hadoop fs -cat '{files}' | md5sum", shell=True)


def _sort(bench):
    (bench.folder / "tera.xml").write_text(TERA)
    (bench.folder / "sort.xml").write_text(SORT)
    bench.shell(f"hadoop fs -test -d /tera || mapred examples teragen {ROWS} /tera {QUIET}")
    ours, theirs, tuned = "Sort and Distribute, `--engine hadoop`", "TeraSort", "TeraSort, tuned"
    terasort = f"mapred examples terasort -Dmapreduce.job.reduces={REDUCERS}"
    # As ours has by itself: larger splits, whose records fit the mapper's buffer.
    tuning = (
        f"-Dmapreduce.input.fileinputformat.split.minsize={256 << 20} -Dmapreduce.task.io.sort.mb=400 "
        "-Dmapreduce.map.sort.spill.percent=0.99 -Dmapreduce.job.reduce.slowstart.completedmaps=0.9"
    )
    commands = {
        ours: f"{PAPAR} run sort.xml hdfs:///tera hdfs:///out --engine hadoop --direct --quiet",
        theirs: f"{terasort} /tera /out {QUIET}",
        tuned: f"{terasort} {tuning} /tera /out {QUIET}",
    }
    digests = set()

    def check_and_clear():
        if not subprocess.run(["hadoop", "fs", "-test", "-d", "/out"]).returncode:
            digests.add(_digest("/out/part-*"))
        _clear()

    _clear()
    seconds = bench.compare(commands, before=check_and_clear)
    check_and_clear()
    if len(digests) != 1:
        raise SystemExit("the sorts differ in their bytes")
    bench.at_most("Sorting 1 GB, against TeraSort", seconds[ours] / seconds[theirs], 1.5, "x")
    bench.at_most("The same, against the tuned one", seconds[ours] / seconds[tuned], 1.5, "x")


def _paper(bench):
    for workflow, source, options in (
        ("blast_partition", inputs.proteins(bench.folder), ""),
        ("hybrid_cut", inputs.edges(bench.folder), "--threshold 200"),
    ):
        bench.shell(f"hadoop fs -put -f {source} /input")
        command = f"{PAPAR} run {workflow} {{}} --num-partitions 16 {options} --direct --quiet"
        on_hdfs = command.format("hdfs:///input hdfs:///out")
        bench.compare(
            {
                f"`{workflow}`, MPI, local files": command.format(f"{source} out"),
                f"`{workflow}`, MPI, from and to HDFS": on_hdfs,
                f"`{workflow}`, Hadoop": f"{on_hdfs} --engine hadoop",
            },
            before=_clear,
        )
        bench.run(command.format(f"{source} out"))
        if _digest("/out/part-*") != _digest(f"file://{bench.folder}/out/part-*"):
            raise SystemExit(f"{workflow}: Hadoop and MPI differ in their bytes")
