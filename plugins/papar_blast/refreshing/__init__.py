"""A partitioned database that follows its source, generation by generation."""
