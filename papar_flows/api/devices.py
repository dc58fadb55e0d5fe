"""Forwards a released import path."""

from papar_flows.kernels.devices import *  # noqa: F403
