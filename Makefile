METHOD ?= leiden,scmae,random
DATA ?= pbmc68k-small
SEEDS ?= 5
SUITE ?= quick
OUT ?= results
PYTHON ?= python3

BIN := .venv/bin
READY := .venv/.ready
# The tools print the tables of the benchmarks too.
TOOL := PYTHONPATH=benchmarks $(BIN)/python
# Values reach the shell through the environment, so paths may hold spaces and quotes.
export METHOD DATA SEEDS WEIGHTS LABELS SUITE OUT

.PHONY: run compare reference leaderboard test test-cuda test-packages bench bench-gpu lint lock setup
.PHONY: docs reference-pages

# The report also shows failed runs, so it is made whenever the run wrote its scores.
run: $(READY)
	@started=$$(mktemp); trap 'rm -f "$$started"' EXIT; \
	$(BIN)/sczoo run "$$METHOD" --data "$$DATA" --seeds "$$SEEDS" --out "$$OUT" \
		$(if $(WEIGHTS),--weights "$$WEIGHTS") $(if $(LABELS),--labels "$$LABELS") $(ARGS); \
	status=$$?; \
	if [ $$status -le 1 ] && [ "$$OUT/scores.csv" -nt "$$started" ]; then \
		$(BIN)/sczoo report --out "$$OUT" || status=1; \
	fi; \
	exit $$status

compare: $(READY)
	@$(if $(filter file,$(origin METHOD)),echo "Name your method: make compare METHOD=mine" >&2; exit 2)
	@$(BIN)/sczoo compare "$$METHOD" --suite "$$SUITE" --out "$$OUT/compare" $(ARGS)

reference: $(READY)
	$(TOOL) tools/fill_reference.py $(ARGS)

leaderboard: $(READY)
	$(TOOL) tools/leaderboard.py $(ARGS)

test: $(READY)
	$(BIN)/pytest $(ARGS)

# It needs no GPU, but about 40 GB of disk.
test-cuda: $(READY)
	$(BIN)/sczoo images build torch tensorflow --device gpu
	$(BIN)/pytest tests/cuda $(ARGS)

# The wrappers of authors' packages, most of which need images of their own.
test-packages: $(READY)
	$(BIN)/pytest tests/packages $(ARGS)

bench: $(READY)
	$(BIN)/python benchmarks/bench.py --device cpu $(ARGS)

.PHONY: check test-quick
check: $(READY)
	@$(MAKE) --no-print-directory --jobs=2 --output-sync lint test-quick

# Starting the libraries' own threads in each worker would cost more than it saves.
test-quick: $(READY)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --quiet \
		--numprocesses=auto --dist=loadgroup --ignore=tests/system -m "not docker and not slow" $(ARGS)

bench-gpu: $(READY)
	$(BIN)/python benchmarks/bench.py --device gpu $(ARGS)

# Any warning, such as a dead link, fails the build.
docs: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site
	cp site/README.html site/index.html

reference-pages: $(READY)
	$(TOOL) tools/reference_pages.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	cd methods && ../$(BIN)/lint-imports --no-cache
	$(BIN)/mypy harness metrics datasets
	$(BIN)/mypy --explicit-package-bases methods/_kit
	$(BIN)/mypy $(filter-out methods/_kit/%,$(wildcard methods/*/*.py)) \
		$(wildcard benchmarks/*.py tools/*.py) hatch_build.py docs/conf.py
	@# Apart, because the folders Dockerfiles/torch and tensorflow would hide those packages.
	$(BIN)/mypy $(wildcard Dockerfiles/*.py Dockerfiles/*/*.py)
	Rscript -e 'lints <- lintr::lint_dir("."); print(lints); quit(status = length(lints) > 0)'

# The harness's lock, or with NAMES="torch scvi" only those of these stacks or methods.
lock: $(READY)
ifeq ($(NAMES),)
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o requirements.lock
else
	$(BIN)/python Dockerfiles/lock.py $(NAMES)
endif

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 14) or sys.exit("This is Python %d.%d, and the packages that sczoo locks are built for 3.11 to 3.14. Name one of those: make PYTHON=python3.12" % sys.version_info[:2])'
	@echo "Setting up .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet "$$(grep -o '^uv==[0-9.]*' requirements.lock)"
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	@touch $@
