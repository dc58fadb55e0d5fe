"""Forwards a released import path."""

from papar_flows.orchestration.repartition import *  # noqa: F403
