include $(filter-out tests/bench/rules.mk,$(wildcard tests/bench/*.mk))
