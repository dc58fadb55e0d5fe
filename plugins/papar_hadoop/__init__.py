"""``--engine hadoop``: a workflow's jobs as MapReduce jobs."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_hadoop.backend import Hadoop
else:
    __getattr__ = lazily(__name__, {"backend": "Hadoop"})

__all__ = ["Hadoop"]
