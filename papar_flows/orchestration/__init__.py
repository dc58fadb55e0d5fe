"""Who calls the runner: a Python program, Prefect or Airflow."""
