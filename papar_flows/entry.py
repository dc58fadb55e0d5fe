"""Forwards a released import path."""

from papar_flows.orchestration.entry import *  # noqa: F403
