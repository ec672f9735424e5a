# The models that accuracy is tested on, and two checks that are too slow for CI. LLAMA_BIN is the
# folder of llama.cpp's programs.
#
#   make check-perplexity LLAMA_BIN=folder [ARGS='--types Q4_K_M --device reference']
#   make check-shapes LLAMA_BIN=folder [MODELS=folder]

REFERENCE_MODELS = build/reference-models/ready
$(REFERENCE_MODELS): tests/data/reference_models.tar.xz
	@rm -rf $(@D) && mkdir -p $(@D) && tar -xJf $< -C $(@D) && touch $@

INDEPENDENT_GGUF = build/real/smollm2-135m-F16.gguf
WIDENED_GGUF = build/real/smollm2-135m-widened-F16.gguf
$(INDEPENDENT_GGUF) $(WIDENED_GGUF): tests/tools/independent_gguf.py | build/real/smollm2-135m \
		$(PYTHON_HOME)/ready
	$(PYTHON) $< $(REAL_FOLDER) $@ F16 $(if $(findstring widened,$@),--widen)

test-models: $(REFERENCE_MODELS)
test-real: $(REFERENCE_MODELS) $(INDEPENDENT_GGUF)

need_llama = $(or $(LLAMA_BIN),$(error set LLAMA_BIN to the folder of llama.cpp's programs))

.PHONY: check-perplexity check-shapes
check-perplexity: all $(INDEPENDENT_GGUF) $(WIDENED_GGUF)
	@$(PYTHON) tests/models/check_perplexity.py $(BUILD)/tellm $(need_llama) \
		$(INDEPENDENT_GGUF) $(WIDENED_GGUF) $(ARGS)

check-shapes: all $(PYTHON_HOME)/ready
	@$(PYTHON) tests/models/check_shapes.py $(BUILD)/tellm $(need_llama) $(MODELS)
