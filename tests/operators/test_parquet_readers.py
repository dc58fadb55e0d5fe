"""What pandas, DuckDB and Spark wrote, they read back from our output."""

import subprocess
import sys

import pytest

from support import PAPAR, operator, run_here, workflow, write

pytestmark = pytest.mark.slow


def sort(source, **options):
    flow = workflow(operator("s", "Sort", key="k"))
    return run_here(flow, source, force=True, **options).get("warnings", [])


def test_pandas_gets_its_types_and_no_label_on_another_row(package):
    pd = package("pandas")
    frame = pd.DataFrame(
        {
            "k": [3, 1, 2],
            "level": pd.Categorical(["high", "low", None], ["low", "mid", "high"], ordered=True),
            "kind": pd.Categorical(["b", "a", "b"], ["c", "b", "a"]),
            "count": pd.array([2**62 + 1, None, 1], "Int64"),
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            "bin": pd.interval_range(0, 3),
            "at": pd.date_range("2020-03-29", periods=3, tz="Europe/Oslo"),
            "took": pd.to_timedelta([1, None, 3], "ns"),
        }
    )
    frame.attrs["source"] = "a survey"
    for index, is_kept, warns in (
        (pd.RangeIndex(3), False, False),
        (pd.RangeIndex(100, 103, name="id"), False, True),
        (pd.Index(["x", "y", "z"], name="id"), True, False),
    ):
        frame.set_axis(index).to_parquet("in", row_group_size=2)
        assert ["RangeIndex" in warning for warning in sort("in")] == [True] * warns
        expected = pd.read_parquet("in").sort_values("k", ignore_index=not is_kept)
        actual = pd.read_parquet("out/part-00000.parquet")
        pd.testing.assert_frame_equal(actual, expected)
        assert actual.attrs == frame.attrs


DUCKS = """
select (i * 7 % 5)::utinyint as k, uuid() as id, json_object('i', i) as doc,
    to_months(i::int) + to_days(2) + to_milliseconds(3) as span, '12:30:00+00'::timetz as zoned,
    '01:02:03'::time as plain, (i / 4)::decimal(4, 2) as small, (i / 4)::decimal(18, 2) as medium,
    (-i / 4)::decimal(38, 20) as large, 'infinity'::timestamp as never, 'b'::enum('b', 'a') as kind,
    {'ids': [uuid(), null], 'spans': map {'a': to_days(i::int)}} as nested,
    ('POINT (' || i || ' 2)')::geometry as shape, {'a': i}::variant as anything
from range(5) as numbers(i)
"""


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_duckdb_gets_its_types_field_ids_and_values(package, version):
    db = package("duckdb").connect(config={"autoinstall_known_extensions": False})
    db.sql(f"copy ({DUCKS}) to 'in' (format parquet, field_ids 'auto', parquet_version {version})")
    sort("in", compress="zstd")
    for query in (
        "describe from read_parquet('{}')",
        "select name, converted_type, logical_type, field_id from parquet_schema('{}') offset 1",
        "select columns(*)::varchar from read_parquet('{}') order by k",
        "select k from read_parquet('{}') where span > to_months(2) and large < 0 order by k",
    ):
        before, after = (db.sql(query.format(n)).fetchall() for n in ("in", "out/part-*"))
        assert before and after == before


SPARK = """
import os, subprocess, sys
os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
from pyspark.sql import SparkSession
settings = {
    "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.local.dir": "spark",
    "spark.sql.session.timeZone": "UTC",
}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
table = spark.sql('''
    select id as k, at, array(at, null) as times, map('a', named_struct('at', at)) as nested,
        cast(id / 4 as decimal(9, 2)) as small, cast(id / 4 as decimal(30, 9)) as large,
        date'0001-01-01' as day, timestamp_ntz'2020-01-01 01:02:03' as local,
        interval '1-2' year to month as span, parse_json('{"a": 1}') as anything
    from (select id, array(timestamp'9999-12-31 23:59:59.999999', timestamp'0001-01-01 00:00:00',
        timestamp'1969-12-31 23:59:59.5', null)[id % 4] as at from range(0, 9, 1, 2))
''')
for legacy in (False, True):
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
    for setting in ("int96RebaseModeInWrite", "datetimeRebaseModeInWrite"):
        spark.conf.set(f"spark.sql.parquet.{setting}", "LEGACY" if legacy else "CORRECTED")
    table.write.parquet(f"in-{legacy}")
    words = ["run", "flow.xml", f"in-{legacy}", f"out-{legacy}", "--direct", "--compress", "gzip"]
    subprocess.run([sys.argv[1], *words], check=True)
    before, after = (spark.read.parquet(f"{name}-{legacy}/part-*") for name in ("in", "out"))
    assert after.schema == before.schema, after.schema
    as_text = [f"cast({name} as string)" for name in before.columns]
    rows = [sorted(frame.selectExpr(*as_text).collect()) for frame in (before, after)]
    assert rows[0] == rows[1] and rows[1][0][1] == "9999-12-31 23:59:59.999999", rows
"""


def test_spark_gets_its_timestamps_in_either_calendar(need):
    need("java", [sys.executable, "-c", "import pyspark"])
    workflow(operator("d", "Distribute", policy="hash", key="at"))
    subprocess.run([sys.executable, write("job.py", SPARK), PAPAR], check=True, timeout=300)
