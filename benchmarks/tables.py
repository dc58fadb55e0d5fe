"""Events as Parquet and as CSV into 16 partitions, by hash and sorted, beside DuckDB."""

import inputs
from mapreduce import job
from timing import HERE, PYTHON

_WORKFLOW = """<workflow id="table">
  <arguments>
    <param name="input_path" type="path"/>
    <param name="output_path" type="path"/>
  </arguments>
  <operators>{operators}
      <param name="outputPath" value="$output_path"/>
      <param name="numPartitions" value="16"/>
    </operator>
  </operators>
</workflow>
"""
_OPERATORS = {
    "hash": """
    <operator id="cut" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="policy" value="hash"/>
      <param name="key" value="{key}"/>""",
    "sort": """
    <operator id="sort" operator="Sort">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="sorted"/>
      <param name="key" value="{key}"/>
    </operator>
    <operator id="cut" operator="Distribute">
      <param name="inputPath" value="sorted"/>
      <param name="policy" value="block"/>""",
}
_TARGETS = {"parquet": 1, "csv": 0.4}


def workflow(folder, how, key):
    """The name of one that makes 16 partitions by a key's ``hash``, or after a ``sort`` by it."""
    text = _WORKFLOW.format(operators=_OPERATORS[how].format(key=key))
    (folder / (name := f"{how}-{key}.xml")).write_text(text)
    return name


def run(bench):
    for format, title in (("parquet", "Parquet"), ("csv", "CSV")):
        events = inputs.events(bench.folder, format)
        for how, done in (("hash", "by hash"), ("sort", "sorted")):
            ours, peer = bench.compare(
                {
                    f"{title}, {done}": job(workflow(bench.folder, how, "user_id"), events),
                    f"DuckDB, {title}, {done}": f"{PYTHON} {HERE}/peer_tables.py {how} {events} out",
                }
            ).values()
            bench.at_most(
                f"{title}, {done}: time against DuckDB", ours / peer, _TARGETS[format], "x"
            )
            name = f"{title}, {done}, 1 rank with `--memory 256M`"
            capped = job(workflow(bench.folder, how, "user_id"), events, "--ranks 1 --memory 256M")
            bench.compare({name: capped}, 1)
            bench.at_most(f"{name}: memory", bench.peak(name) / 1e6, 256 + 200, " MB")
