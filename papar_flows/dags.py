"""Forwards a released import path."""

from papar_flows.orchestration.airflow.dag import *  # noqa: F403
