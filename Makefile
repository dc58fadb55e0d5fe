# Every target sets up .venv first, so Python 3.11+ and make are all that a machine needs.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup
JARS := .venv/hadoop
WITH_HADOOP := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python tests/hadoop/cluster.py $(JARS)
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

# Without bytecode every start of every rank takes twice as long.
unexport PYTHONDONTWRITEBYTECODE
export DO_NOT_TRACK := 1
export PREFECT_SERVER_ANALYTICS_ENABLED := false
export PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY := false
export BLAST_USAGE_REPORT := false

.PHONY: demo install test test-slow test-hadoop with-hadoop chaos soak lint bench bench-gpu bench-hadoop constraints

demo: install
	$(BIN)/papar demo

install: .venv/.base

test: .venv/.test
	$(PYTEST) -m 'not slow and not hadoop' $(ARGS)

# A third worker has the cores while the others wait for servers and schedules.
test-slow: .venv/.dev .venv/.airflow
	$(PYTEST) -n 3 -m slow $(ARGS)

test-hadoop: .venv/.test $(JARS)
	$(WITH_HADOOP) $(PYTEST) -m hadoop $(ARGS)

# The command goes through the environment, so that make expands nothing in it.
unexport CMD
with-hadoop: export WITH_HADOOP_COMMAND := $(or $(value CMD),$$SHELL)
with-hadoop: .venv/.test $(JARS)
	@$(WITH_HADOOP) sh -c "$$WITH_HADOOP_COMMAND"

chaos: .venv/.test
	$(BIN)/python tests/chaos.py $(ARGS)

soak: .venv/.test
	$(BIN)/python tests/soak.py $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

bench-gpu: .venv/.bench .venv/.cuda
	$(BIN)/python benchmarks/run.py gpu $(ARGS)

bench-hadoop: .venv/.bench $(JARS)
	$(WITH_HADOOP) $(BIN)/python benchmarks/run.py hadoop $(ARGS)

constraints: $(BIN)/uv
	$(COMPILE) --extra dev --extra bench -o constraints.txt
	$(COMPILE) --extra airflow -o constraints-airflow.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.base .venv/.lint .venv/.test .venv/.dev .venv/.bench .venv/.cuda: .venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e '.$(filter-out [base],[$*])'
	touch $@

$(JARS): tests/hadoop/pom.xml | $(BIN)/uv
	rm -rf $@ $@.new
	mvn --batch-mode --quiet -f $< dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$(CURDIR)/$@.new"
	mv $@.new $@

# Airflow holds Prefect back to an older release, so it is tested in an environment of its own.
.venv/.airflow: pyproject.toml constraints-airflow.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/airflow
	$(BIN)/uv pip install --quiet --python .venv/airflow --compile-bytecode -c constraints-airflow.txt -e '.[airflow]'
	touch $@
