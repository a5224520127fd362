# docs/development.md describes the targets and variables.

# `new` is the newest ClickHouse and `old` is 24.8.
ENGINE ?= new
PYTHON ?= python3
# A Python that has the engine. By default it is installed under .build/.
ENGINE_PYTHON ?= .build/engine-$(ENGINE)/python
LINT_PYTHON ?= .build/lint/python
# The demo's Cargo profile.
PROFILE ?= release
# Runs only the Rust tests with this in their name.
TESTS ?=

TARGET := $(or $(CARGO_TARGET_DIR),target)
BINARIES := $(TARGET)/$(patsubst dev,debug,$(PROFILE))
HOST := .build/grafana
NPM_PACKAGES := node_modules/.package-lock.json
WITH_SERVERS := $(ENGINE_PYTHON) dev/servers.py --plugin $(TARGET)/debug/gpx_rollhouse
CHROMIUM_FOUND = $(or $(CHROMIUM),$(shell command -v chromium || command -v chromium-browser || command -v google-chrome))

.PHONY: demo test test-rust test-browser lint grafana frontend toolchains
.DELETE_ON_ERROR:

demo: toolchains $(ENGINE_PYTHON) $(HOST) frontend
	cargo build --locked --profile $(PROFILE)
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

lint: toolchains $(LINT_PYTHON) $(NPM_PACKAGES)
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib --document-private-items
	npm run lint
	$(LINT_PYTHON) -m ruff check dev
	$(LINT_PYTHON) -m ruff format --check dev
	$(LINT_PYTHON) -m mypy --config-file dev/pyproject.toml dev/clickhouse dev/*.py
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
