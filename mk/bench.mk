# `make bench`, on a quiet machine. BENCH_FLAGS=--help shows how to run a part of it.

.PHONY: bench
bench:
	@scripts/setup.sh build test bench
	@$(SUBMAKE) all rubies $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c)) \
	    $(BUILD)/tests/tools/replay_history
	$(AS_ROOT) $(PYTHON) -B tests/bench/bench.py $(BENCH_FLAGS)
