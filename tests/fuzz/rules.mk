# Fuzzing. Every tests/fuzz/NAME.c is a libFuzzer target, built by clang with ASan and UBSan.
#
#   make fuzz-NAME SECONDS=300    one target; what it learns stays in build/fuzz/corpus/NAME
#   make fuzz                     a short seeded round of each, from its seeds alone
#
# Two lines in a target's opening comment say what it is made of:
#
#    * Needs: core/format core/text/utf8.c    folders and files to compile; core/base is implied
#    * Seeds: models/graphs/*.yaml            committed files to start from (optional)
#
# Files in tests/fuzz/seeds/NAME/ are seeds too, and a target that defines fuzz_make_seeds
# (support/fuzz.h) generates more. A failing input is saved as build/fuzz/NAME-crash-*; give it
# to build/fuzz/NAME as an argument to run it again.

SECONDS ?= 60
FUZZ_ROUND_RUNS ?= 5000
FUZZ_CC ?= clang
FUZZ = build/fuzz
FUZZ_TARGETS = $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_FLAGS = -O1 -g -pthread -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all

# $(call fuzz_line,NAME,LABEL) and $(call fuzz_objects,NAME)
fuzz_line = $(shell sed -n 's|^ \* $(2): ||p' tests/fuzz/$(1).c | sed 's| \*/$$||')
fuzz_objects = $(patsubst %.c,$(FUZZ)/objects/%.o,$(call find,core/base $(call fuzz_line,$(1),Needs),*.c))

# $(call fuzz_run,NAME,CORPUS,FLAGS). The log is shown in full only on failure.
define fuzz_run
@rm -rf $(FUZZ)/seeds/$(1) && mkdir -p $(FUZZ)/seeds/$(1) $(2)
@for seed in $(wildcard tests/fuzz/seeds/$(1)/* $(call fuzz_line,$(1),Seeds)); do \
	cp $$seed $(FUZZ)/seeds/$(1)/$$(echo $$seed | tr / -); done
@FUZZ_SEEDS=$(FUZZ)/seeds/$(1) $(FUZZ)/$(1) $(3) -timeout=25 -artifact_prefix=$(FUZZ)/$(1)- \
	$(2) $(FUZZ)/seeds/$(1) >$(FUZZ)/$(1).log 2>&1 || { grep -v " cov: " $(FUZZ)/$(1).log | tail -n 80; exit 1; }
@echo "fuzz $(1): $$(grep '^Done' $(FUZZ)/$(1).log)"
endef

$(FUZZ)/objects/%.o: %.c config.mk
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(FUZZ_CC) $(SOURCE_FLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

# Only the goals that fuzz pay for reading the targets' comments.
ifneq ($(filter fuzz% $(FUZZ)/%,$(MAKECMDGOALS)),)

define fuzz_rules
$(FUZZ)/$(1).a: $(call fuzz_objects,$(1))
	@rm -f $$@
	@$$(AR) qcs $$@ $$^

$(FUZZ)/$(1): $(FUZZ)/objects/tests/fuzz/$(1).o $(FUZZ)/objects/tests/fuzz/support/fuzz.o $(FUZZ)/$(1).a
	@echo "LINK $$@"
	@$$(FUZZ_CC) $$(FUZZ_FLAGS) -fsanitize=fuzzer $$^ -Wl,--as-needed $$(LIBRARY_LINKS) \
		$$(CRITERION_LINKS) -o $$@

.PHONY: fuzz-$(1) fuzz-round-$(1)
fuzz-$(1): $(FUZZ)/$(1)
	$$(call fuzz_run,$(1),$(FUZZ)/corpus/$(1),-max_total_time=$$(SECONDS))

fuzz-round-$(1): $(FUZZ)/$(1)
	@rm -rf $(FUZZ)/round/$(1)
	$$(call fuzz_run,$(1),$(FUZZ)/round/$(1),-seed=1 -runs=$$(FUZZ_ROUND_RUNS))
endef
$(foreach target,$(FUZZ_TARGETS),$(eval $(call fuzz_rules,$(target))))

.PHONY: fuzz
fuzz: $(addprefix fuzz-round-,$(FUZZ_TARGETS))

-include $(call find,$(FUZZ)/objects,*.d)

endif
