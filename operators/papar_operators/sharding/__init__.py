"""Even shards: whole keys, ranges of equal weight, limits of rows and bytes, and Hive's folders."""
