"""Runs as Airflow DAGs."""
