"""``peer_mapreduce.py PEER INPUT OUTPUT``: word count or k-means, as each tool's users write it.

The word counts split at single spaces, which is quicker than at any white space and right for our text.
"""

import os
import sys


def with_duckdb(source, target):
    import duckdb

    lines = (
        "read_csv($source, columns = {line: 'VARCHAR'}, header = false, quote = '', delim = '\t')"
    )
    words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {lines}"
    duckdb.sql("SET enable_progress_bar = false")
    counts = duckdb.sql(
        f"SELECT word, count(*) FROM ({words}) GROUP BY word", params={"source": source}
    )
    counts.write_csv(target, sep="\t", header=False)


def with_polars(source, target):
    import polars as pl

    lines = pl.scan_csv(
        source, has_header=False, separator="\t", quote_char=None, schema={"word": pl.String}
    )
    counts = lines.select(pl.col("word").str.split(" ")).explode("word").group_by("word").len()
    counts.sink_csv(target, separator="\t", include_header=False)


def with_spark(source, target):
    """Through data frames, which stay in the JVM; Python's RDDs are several times slower."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession, functions

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.sql.shuffle.partitions": "2",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    words = spark.read.text(source).select(
        functions.explode(functions.split("value", " ")).alias("word")
    )
    words.groupBy("word").count().write.csv(target, sep="\t")


def with_sklearn(source, target):
    import numpy as np
    import polars as pl
    from sklearn.cluster import KMeans

    points = pl.read_parquet(source).to_numpy(order="c", writable=True)
    model = KMeans(
        16, init=points[:16].copy(), n_init=1, max_iter=20, tol=0, algorithm="lloyd", copy_x=False
    )
    np.savetxt(target, model.fit(points).cluster_centers_)


if __name__ == "__main__":
    peers = {
        "DuckDB": with_duckdb,
        "Polars": with_polars,
        "PySpark": with_spark,
        "scikit-learn": with_sklearn,
    }
    os.mkdir(sys.argv[3])
    peers[sys.argv[1]](sys.argv[2], f"{sys.argv[3]}/part-00000.tsv")
