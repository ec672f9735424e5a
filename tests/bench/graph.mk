# The graph runtime's example and its benchmarks.

FASHION_MNIST ?= /usr/share/datasets/fashion-mnist

# The products are too small for BLAS to gain from threads, and on a busy machine it loses much.
.PHONY: fashion-mnist
fashion-mnist: all $(PYTHON_HOME)/ready
	@OPENBLAS_NUM_THREADS=1 $(PYTHON) tests/tools/fashion_mnist.py $(BUILD)/tellm $(FASHION_MNIST) \
		build/fashion-mnist

$(BUILD)/micro: $(call objects,$(wildcard tests/bench/micro*.c)) $(ARCHIVE)
	@echo "LINK $@"
	@$(LINK) $^ $(LIBRARY_LINKS) -Wl,--wrap=clock_gettime -o $@

# make bench-micro [MODEL=file]. The default is the model of `make test-real`.
.PHONY: bench-micro
bench-micro: $(BUILD)/micro
	@$(if $(MODEL),,$(MAKE) --no-print-directory --silent $(REAL_GGUF) >/dev/null)
	@$(BUILD)/micro $(or $(MODEL),$(REAL_GGUF))
