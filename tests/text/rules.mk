# The checks of tokenizers and templates that read public data, which is not part of the project.
#
#   make conformance DATA=folder        vocab/ and templates/, with their expected results
#   make bench-tokenizer DATA=folder    beside Hugging Face tokenizers, and compared with it

need_data = $(or $(DATA),$(error set DATA to the folder that holds vocab/ and templates/))

.PHONY: conformance bench-tokenizer
conformance: all
	@python3 tests/text/conformance.py $(BUILD)/tellm $(need_data)

$(BUILD)/time-tokenizer: $(call objects,tests/bench/tokenizer.c) $(ARCHIVE)
	@$(LINK) $^ $(LIBRARY_LINKS) -o $@

bench-tokenizer: $(BUILD)/time-tokenizer $(PYTHON_HOME)/ready
	@$(PYTHON) tests/bench/tokenizer.py $< $(need_data)/vocab/hf-*
