"""Forwards a released import path."""

from papar_flows.orchestration.airflow.operator import *  # noqa: F403
