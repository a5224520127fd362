# docs/development.md describes the targets and variables.

# `new` is the newest ClickHouse and `old` is 24.8.
ENGINE ?= new
PYTHON ?= python3
# A Python that has the engine. By default it is installed under .build/.
ENGINE_PYTHON ?= .build/engine-$(ENGINE)/python
LINT_PYTHON ?= .build/lint/python
# Cargo's profile for the demo, the benchmark, the load run and the zip.
PROFILE ?= $(if $(filter demo,$(MAKECMDGOALS)),release,dist)
# Runs only the Rust tests with this in their name.
TESTS ?=
# ClickHouse's folder for the benchmark, kept between runs.
BENCH_DATA ?= .build/bench
# What a release is built for. On Linux it is static, so that it runs in Grafana's Alpine image as well.
RUST_TARGET ?= $(shell rustc --print host-tuple)
# Backends for the zip that are already built, each as TARGET=FOLDER.
BACKENDS ?=

TARGET := $(or $(CARGO_TARGET_DIR),target)
PACKAGE := rollhouse-clickhouse-datasource
HOST := .build/grafana
NPM_PACKAGES := node_modules/.package-lock.json
WITH_SERVERS := $(ENGINE_PYTHON) dev/servers.py --plugin $(TARGET)/debug/gpx_rollhouse
BENCH = PYTHONPATH=dev exec $(ENGINE_PYTHON) -m bench
CHROMIUM_FOUND = $(or $(CHROMIUM),$(shell command -v chromium || command -v chromium-browser || command -v google-chrome))

ifeq ($(PROFILE),dev)
BINARIES = $(TARGET)/debug
BUILD = cargo build --locked
else
BINARIES = $(TARGET)/$(RUST_TARGET)/$(PROFILE)
BUILD = $(if $(findstring linux,$(RUST_TARGET)),RUSTFLAGS="-C target-feature=+crt-static") \
	cargo build --locked --profile $(PROFILE) --target $(RUST_TARGET)
endif

.PHONY: bench load dist test-dist binaries
.PHONY: demo test test-rust test-browser lint grafana frontend toolchains
.DELETE_ON_ERROR:

demo: binaries $(ENGINE_PYTHON) $(HOST) frontend
	@exec $(ENGINE_PYTHON) dev/demo.py --plugin $(BINARIES)/gpx_rollhouse --cli $(BINARIES)/rollhouse \
		--data .build/demo-$(ENGINE) $(DEMO_OPTIONS)

test: test-rust
ifneq ($(CHROMIUM_FOUND),)
test: test-browser
else
test:
	@echo "The browser tests did not run: install Chromium, or name it in CHROMIUM."; test -z "$$CI"
endif

test-rust: toolchains $(ENGINE_PYTHON) $(HOST)
	cargo build --locked
	$(WITH_SERVERS) cargo test --locked --no-fail-fast $(TESTS)

test-browser: toolchains $(ENGINE_PYTHON) $(HOST) frontend
	cargo build --locked
	$(WITH_SERVERS) sh -ec '$(TARGET)/debug/rollhouse --database rum vitals init; \
		$(TARGET)/debug/rollhouse --database rum vitals seed --rows 200000 --days 7; npm test'

bench: binaries $(ENGINE_PYTHON) $(HOST)
	@$(BENCH) --plugin $(BINARIES)/gpx_rollhouse --cli $(BINARIES)/rollhouse --data $(BENCH_DATA) $(BENCH_OPTIONS)

load: binaries $(ENGINE_PYTHON) $(HOST)
	@$(BENCH).load --plugin $(BINARIES)/gpx_rollhouse $(LOAD_OPTIONS)

dist: $(if $(BACKENDS),,binaries) $(NPM_PACKAGES)
	npm run --silent build
	$(PYTHON) dev/package.py $(or $(BACKENDS),$(RUST_TARGET)=$(BINARIES))

test-dist: dist $(ENGINE_PYTHON) $(HOST)
	@$(BENCH).installed --plugin .build/$(PACKAGE).zip

binaries: toolchains
	$(BUILD)

lint: toolchains $(LINT_PYTHON) $(NPM_PACKAGES)
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib --document-private-items
	npm run lint
	$(LINT_PYTHON) -m ruff check dev
	$(LINT_PYTHON) -m ruff format --check dev
	$(LINT_PYTHON) -m mypy --config-file dev/pyproject.toml dev/clickhouse dev/bench dev/*.py
	cd dev/grafana && go vet ./... && ! gofmt -l . | grep .

# Real servers. The backend is built in a container, since it must run in Grafana's whatever this system is.
grafana: frontend
	@docker compose version >/dev/null 2>&1 || { echo "make grafana needs Docker with Compose: https://docs.docker.com/get-docker/"; exit 1; }
	docker compose --file dev/compose.yaml up

frontend: $(NPM_PACKAGES)
	npm run --silent build
	npm run --silent build:preview

toolchains:
	@cargo --version >/dev/null 2>&1 || { echo "Rust is missing: install it from https://rustup.rs"; exit 1; }
	@cc --version >/dev/null 2>&1 || { echo "A C compiler is missing: install gcc or clang"; exit 1; }
	@go version >/dev/null 2>&1 || { echo "Go is missing: install it from https://go.dev/dl/"; exit 1; }
	@npm --version >/dev/null 2>&1 || { echo "Node.js is missing: install 20 or later from https://nodejs.org"; exit 1; }
	@$(PYTHON) -c 'import ensurepip, tomllib' 2>/dev/null || { echo "Python 3.11 or later is missing, or its venv module is: install it, or name it in PYTHON"; exit 1; }

$(NPM_PACKAGES): package-lock.json
	npm ci --no-audit --no-fund --loglevel error

$(HOST): $(wildcard dev/grafana/*) | toolchains
	go build -C dev/grafana -o $(abspath $@) .
	@touch $@

# Make would date `python`, a link, by its target, so a script stands for each finished environment.
define install_python_packages
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@printf '#!/bin/sh\nexec "$$(dirname "$$0")/bin/python" "$$@"\n' > $@ && chmod +x $@
endef

.build/engine-%/python: dev/clickhouse/requirements-%.txt | toolchains
	$(install_python_packages)

.build/lint/python: dev/requirements-lint.txt | toolchains
	$(install_python_packages)
