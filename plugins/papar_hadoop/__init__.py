"""``--engine hadoop``: a workflow's jobs as MapReduce jobs."""

from papar_hadoop.backend import Hadoop

__all__ = ["Hadoop"]
