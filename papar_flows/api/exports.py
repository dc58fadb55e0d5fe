"""Forwards a released import path."""

from papar_flows.base.lazy import *  # noqa: F403
