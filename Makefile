# Every target installs what it needs. See docs/development.md.

# The Cargo profile of `run`, `loadtest`, `examples`, `check-deploy`, `torture` and `soak`: release or dev.
PROFILE ?= release

# What `test-versions` tests on.
SERVERS ?= mysql-8.0.33 mysql-8.4.2 mysql-9.6.0 mariadb
# What `check-install` checks.
INSTALLS ?= git crates dist
# Tests of MySQL's own accounts, sessions, lock tables and replication, and of the union.
NOT_ON_VITESS := dev:: access::secrets:: operations::attribution:: operations::doctor:: staged::locks:: \
	scaling::primary:: scaling::proxysql:: scaling::replica:: a_cart_is_taken_by_one_union \
	other_shops_pools_are other_shops_holds_are a_locked_ledger_row_shows opens_at_most_eight_connections without_its_database

TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
BUILT := $(TARGET)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
VENV := .tools/venv
SHELL_SCRIPTS := .ci/run loadtest/run examples/run deploy/check $(wildcard scripts/*)
INSTALL := @scripts/install-tools
WITH_SERVER := PATH="$(BUILT):$$PATH" with-mysql scripts/with-server
UNDER_TEST = --stockhold "$(BUILT)/stockhold" --out "$(TARGET)/$@"

export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Before 4.4, make looks up a simple command in the PATH it started with, unless the shell is not its default.
SHELL := /usr/bin/env bash

.PHONY: build run test test-versions test-vitess lint loadtest examples check-deploy check-install dist bench torture soak stubs
.NOTPARALLEL:

build:
	cargo build --locked --workspace --profile $(PROFILE)

run:
	$(INSTALL) mysql grpcurl
	$(MAKE) --no-print-directory build
	"$(BUILT)/stockhold" dev $(RUN_ARGS)

test:
	$(INSTALL) mysql grpcurl redis-server
	cargo build --locked --workspace
	"$(TARGET)/debug/with-mysql" cargo test --locked --workspace $(TEST_ARGS)

test-versions:
	$(INSTALL) $(SERVERS)
	set -e; for server in $(SERVERS); do \
		echo "Testing on $$server"; PATH="$(CURDIR)/.tools/servers/$$server:$$PATH" $(MAKE) test; \
	done

test-vitess: build
	$(INSTALL) mysql grpcurl redis-server faketime vtcombo
	STOCKHOLD_TEST_VSCHEMA="$(CURDIR)/deploy/vitess/vschema.json" "$(BUILT)/with-mysql" --tcp \
		cargo test --locked --workspace --test service -- --include-ignored $(NOT_ON_VITESS:%=--skip %)
	"$(BUILT)/stockhold-torture" run $(UNDER_TEST) --setups vitess --operations 10000 --faults 10 $(TORTURE_ARGS)

lint: stubs
	$(INSTALL) shellcheck cargo-deny
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo deny --locked --workspace check licenses bans sources
	buf lint proto
	shellcheck $(SHELL_SCRIPTS)
	cd examples/go && ! gofmt -l *.go | grep . && go vet . && go tool staticcheck .
	cd examples/python && source ../../$(VENV)/bin/activate && ruff format --check && ruff check && mypy

loadtest: build
	$(INSTALL) mysql grpcurl jq go
	$(WITH_SERVER) loadtest/run

examples: build stubs
	$(INSTALL) mysql grpcurl jq
	cd examples/go && go build -o ../../.tools/checkout-go .
	$(WITH_SERVER) examples/run .tools/checkout-go
	$(WITH_SERVER) examples/run $(VENV)/bin/python examples/python/checkout.py

check-deploy: build
	$(INSTALL) mysql grpcurl jq go curl prometheus docker-compose kustomize actionlint
	PATH="$(BUILT):$$PATH" with-mysql deploy/check

check-install:
	$(INSTALL) mysql grpcurl jq
	TARGET="$(TARGET)" scripts/check-install $(INSTALLS)

dist:
	cargo build --locked --workspace --release --bin stockhold
	TARGET="$(TARGET)" scripts/make-dist

bench:
	$(INSTALL) mysql redis-server vtcombo
	cargo build --locked --workspace --release
	"$(TARGET)/release/stockhold-loadtest" bench $(BENCH_ARGS)

torture: build
	$(INSTALL) mysql faketime
	"$(BUILT)/stockhold-torture" run $(UNDER_TEST) $(TORTURE_ARGS)

soak: build
	$(INSTALL) mysql
	"$(BUILT)/stockhold-torture" soak $(UNDER_TEST) $(SOAK_ARGS)

# The examples' generated code.
stubs: $(VENV)/installed
	$(INSTALL) buf go
	cd examples/go && buf generate
	source $(VENV)/bin/activate && python -m grpc_tools.protoc --proto_path=proto \
		$(foreach kind,python grpc_python mypy mypy_grpc,--$(kind)_out=examples/python) proto/stockhold/v1/*.proto

$(VENV)/installed: $(wildcard examples/python/requirements*.txt)
	$(INSTALL) venv
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement examples/python/requirements-dev.txt
	touch $@
