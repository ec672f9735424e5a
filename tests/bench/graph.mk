# The graph runtime's example and its benchmarks.

FASHION_MNIST ?= /usr/share/datasets/fashion-mnist

# The products are too small for BLAS to gain from threads, and on a busy machine it loses much.
.PHONY: fashion-mnist
fashion-mnist: all $(PYTHON_HOME)/ready
	@OPENBLAS_NUM_THREADS=1 $(PYTHON) tests/tools/fashion_mnist.py $(BUILD)/tellm $(FASHION_MNIST) \
		build/fashion-mnist
