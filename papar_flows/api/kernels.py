"""Forwards a released import path."""

from papar_flows.kernels.kernel import *  # noqa: F403
