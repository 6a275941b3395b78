# `make` lists the targets. Each one installs what it lacks, through tools/setup.sh.

# Core options for the targets that generate a core, such as OPTIONS="--width 64".
OPTIONS ?=
BOARD ?= ecpix5

IBFORGE := $(or $(CARGO_TARGET_DIR),target)/debug/ibforge
PERFORMANCE := .tools/bin/python tools/performance.py --ibforge $(IBFORGE)
# Long runs repay the optimised build.
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release/ibforge
ENGINE_PARTS := $(addprefix --core ,inbox_check transport retire store fetch complete link_sender)
# The port's smallest buffer is too small for the engine.
PROVED := '--width 64 --rx-buffer 8192 --core rx --core tx --core port' '--width 64 $(ENGINE_PARTS)' \
	'--width 64 --link roce' '--core rx --core tx' '--link roce' '--link opa' '--segmented' '--segmented --link roce'
PYTHON_SOURCES = $(shell find . -name '*.py' -not -path '*/tests/*' -not -path './.tools/*' \
	-not -path '*/target/*' -not -path './build/*')

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.NOTPARALLEL:
.PHONY: help demo test test-all lint verilog bench conform synth bitstream constraints
.PHONY: icarus cocotb cocotb-rdma cocotb-mac bench-rdma interop interop-short guest prove mutate soak release
.PHONY: interop-opensm prove-short demo-linux bench-incast soak-rdma bench-decode fuzz check-area check-install tools synth-tools sim-tools ibforge

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: verilog ## Generate the cores and simulate them against the golden model
	$(IBFORGE) sim $(OPTIONS)

demo-linux: guest ibforge ## Let Linux ping the simulated engine, run rping against it, and take a stream
	@python3 tools/interop/demo.py --ibforge $(IBFORGE) $(or $(OPTIONS),--width 64)

test: tools ## Run the tests
	cargo test --workspace --locked
	cargo test --workspace --locked --features ibforge-sim/verilated --test simulator

test-all: test ## Run the slow ones too: the remaining widths and options, and the port's area
	cargo test --workspace --locked -- --ignored
	cargo run --locked --features verilated -- conform --width 64

lint: tools ibforge ## Check the Rust, the Python and the generated Verilog
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/fuzz_targets/*.rs
	cargo clippy --workspace --all-targets --locked -- -D warnings
	.tools/bin/ruff check .
	.tools/bin/ruff format --check .
	.tools/bin/mypy --config-file tools/mypy.ini $(PYTHON_SOURCES)
	@tools/setup.sh lint
	tools/lint-verilog.sh $(IBFORGE) build/lint

verilog: ibforge ## Write the cores into build/verilog
	$(IBFORGE) generate -o build/verilog $(OPTIONS)

bench: ibforge ## Count cycles and latency for each packet size
	$(IBFORGE) bench $(OPTIONS)

bench-rdma: ibforge ## Count the RDMA engine's cycles, and redraw docs/goodput.svg
	$(IBFORGE) bench --rdma --svg docs/goodput.svg $(OPTIONS)

bench-incast: ibforge ## Let four engines share one link, and redraw docs/incast.svg
	$(IBFORGE) bench --rdma --incast examples/rdma/incast.toml --svg docs/incast.svg \
		$(or $(OPTIONS),--width 64 --qps 16 --clock 100)

conform: ibforge ## Run the conformance suite
	$(IBFORGE) conform $(OPTIONS)

icarus: tools ibforge ## Export the suite and run it in Icarus, with a check for X
	tools/icarus.sh $(IBFORGE) build/icarus $(or $(OPTIONS),--width 128)

cocotb: tools ibforge ## Run the cocotb example
	$(IBFORGE) conform --export build/cocotb --test random --packets 300 $(or $(OPTIONS),--width 128)
	.tools/bin/python examples/cocotb/test_cores.py build/cocotb

cocotb-rdma: tools ibforge ## Run the engine in Icarus, with cocotbext-axi's RAM as its memory
	$(IBFORGE) generate --rdma --no-sim --port examples/cocotb/loopback.toml -o build/cocotb-rdma \
		$(or $(OPTIONS),--width 64)
	.tools/bin/python examples/cocotb/test_rdma.py build/cocotb-rdma

cocotb-mac: tools ibforge ## Run the gigabit MAC in Icarus, with cocotbext-eth's PHY
	$(IBFORGE) synth --board ecpix5 --app rping --no-build -o build/cocotb-mac
	.tools/bin/python examples/cocotb/test_mac.py build/cocotb-mac

interop: guest build/opensm/run ibforge ## Run the engine against OpenSM, and against Linux Soft-RoCE in QEMU
	$(MAKE) interop-opensm OPTIONS=
	python3 tools/interop/run.py --ibforge $(IBFORGE) $(OPTIONS)

interop-short: guest build/opensm/run ibforge ## The same cases with fewer messages and at 64 bits, as CI runs them
	$(MAKE) interop-opensm OPTIONS=
	python3 tools/interop/run.py --ibforge $(IBFORGE) --short $(or $(OPTIONS),--width 64)

interop-opensm: build/opensm/run ibforge ## OpenSM alone
	python3 tools/interop/opensm.py --ibforge $(IBFORGE) $(or $(OPTIONS),--width 64)

build/opensm/run: tools/interop/unpack-opensm.sh
	@tools/setup.sh guest
	tools/interop/unpack-opensm.sh build/opensm

guest: build/guest/initramfs ## Build that Linux guest, once

build/guest/initramfs: tools/interop/build-guest.sh
	@tools/setup.sh guest
	tools/interop/build-guest.sh build/guest

prove: synth-tools ibforge ## Prove the formal properties [FAULTS=1: see each proof fail on a broken core]
	for options in $(if $(OPTIONS),'$(OPTIONS)',$(PROVED)); do \
		echo "$$options"; \
		.tools/bin/python tools/prove.py --ibforge $(IBFORGE) $$options $(if $(FAULTS),--faults) || exit; \
	done

prove-short: synth-tools ibforge ## The engine's alone, as CI runs them
	.tools/bin/python tools/prove.py --ibforge $(IBFORGE) --width 64 --jobs 1 $(ENGINE_PARTS)

mutate: synth-tools release ## Count the mutants of the cores that the suite catches [BY=place|statement]
	.tools/bin/python tools/mutate.py --ibforge $(RELEASE) --by $(or $(BY),place) $(OPTIONS)

soak: release ## Run ten million random packets through each core of each link
	$(RELEASE) conform --packets 10000000 --link ib
	$(RELEASE) conform --packets 10000000 --link roce
	$(RELEASE) conform --packets 10000000 --link opa

soak-rdma: release ## Soak the engine on both links at 64 and 512 bits, and test its other widths [MESSAGES=1000000]
	for link in ib roce; do \
		for width in 64 512; do \
			$(RELEASE) conform --rdma --qps 64 --link $$link --width $$width --messages $(or $(MESSAGES),1000000) || exit; \
		done; \
		for width in 128 256 1024; do \
			$(RELEASE) conform --rdma --link $$link --width $$width --rx-buffer 65536 --messages 0 || exit; \
		done; \
	done

bench-decode: ## Compare the speed of `decode` and `flows` with tshark's, and measure memory
	@tools/setup.sh sim check soak
	tools/measure-decode.sh

fuzz: ## Fuzz the readers and the model [SECONDS=60]
	@tools/setup.sh sim soak
	@command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz --version '^0.13'
	fuzz/run.sh $(SECONDS)

synth: synth-tools ibforge ## Rebuild the table in docs/performance.md [ROWS=regex] [STEPS=area,clock,latency] [FROM=file] [SLOW=1]
	$(PERFORMANCE) update $(if $(ROWS),--rows='$(ROWS)') $(if $(STEPS),--steps '$(STEPS)') $(if $(FROM),--from '$(FROM)') $(if $(SLOW),--slow)

bitstream: synth-tools ibforge ## Build the self-test or an application for a board [BOARD=ecpix5] [APP=rping|stream]
	$(IBFORGE) synth --board $(BOARD) $(if $(APP),--app $(APP)) -o build/$(basename $(notdir $(BOARD)))$(if $(APP),-$(APP)) $(OPTIONS)

constraints: ibforge ## Rewrite constraints/ from the board files
	rm -rf build/constraints
	for board in synth/boards/*.toml; do \
		$(IBFORGE) synth --board $$board --no-build -o build/constraints/$$(basename $$board) >/dev/null || exit; \
		if grep -q eth_tx_clk $$board; then \
			$(IBFORGE) synth --board $$board --app rping --no-build -o build/constraints/$$(basename $$board)-app >/dev/null || exit; \
		fi; \
	done
	for file in build/constraints/*/*.lpf build/constraints/*/*.xdc; do cp $$file constraints/; done

check-area: synth-tools ibforge ## Fail if the 512-bit InfiniBand cores or the RoCE parser have outgrown that table
	$(PERFORMANCE) check

check-install: sim-tools ## Check `cargo install`, from a path and from git, and `cargo package`
	tools/check-install.sh
	cargo package --workspace --locked

tools: ## Install every tool that the other targets use
	@tools/setup.sh sim check python

synth-tools:
	@tools/setup.sh python

sim-tools:
	@tools/setup.sh sim

ibforge: sim-tools
	cargo build --workspace --locked

release: sim-tools
	cargo build --release --locked
