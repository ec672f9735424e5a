# The reference models of tests/support/reference_model.h, and checks too slow for CI.

REFERENCE_MODELS = build/reference-models/ready
$(REFERENCE_MODELS): tests/data/reference_models.tar.xz
	@rm -rf $(@D) && mkdir -p $(@D) && tar -xJf $< -C $(@D) && touch $@

test-models test-real: $(REFERENCE_MODELS)
