# make fuzz         fuzz each target in turn; SECONDS=600 for each, TARGETS="cdp proxy" to choose
# make test-fuzz    replay the corpus in tests/fuzz/corpus, without clang and without fuzzing
# make fuzz-corpus  replace that corpus by a minimised one, with what `make fuzz` has found

FUZZ_SOURCES := $(wildcard tests/fuzz/*_fuzz.c)
FUZZ_TARGETS = $(or $(TARGETS),$(FUZZ_SOURCES:tests/fuzz/%_fuzz.c=%))
FUZZ_CC = clang $(LANGUAGE) $(SANITIZE) -fsanitize=fuzzer-no-link
FUZZ_MODULES = $(filter-out %/console_routes.c,$(MODULES)) # it embeds the built console
FUZZ_OBJECTS = $(patsubst %.c,$(BUILD)/fuzz/objects/%.o,$(FUZZ_MODULES) tests/fuzz/fuzz.c)

ifneq ($(filter fuzz fuzz-corpus,$(MAKECMDGOALS)),)
NEED = fuzz
endif

$(BUILD)/fuzz/objects/%.o: %.c | packages
	@mkdir -p $(@D)
	@echo "CC $< (for fuzzing)"
	@$(FUZZ_CC) -MMD -MP -c $< -o $@

$(BUILD)/fuzz/objects/llhttp/%.o: | packages
	@mkdir -p $(@D)
	@$(FUZZ_CC) -fno-sanitize=undefined -w -c /usr/share/llhttp/$*.c -o $@

$(BUILD)/fuzz/objects/modules.a: $(FUZZ_OBJECTS) $(LLHTTP:$(BUILD)/%=$(BUILD)/fuzz/objects/%)

$(BUILD)/fuzz/%-fuzzer: $(BUILD)/fuzz/objects/tests/fuzz/%_fuzz.o $(BUILD)/fuzz/objects/modules.a
	@echo "LD $@"
	@$(FUZZ_CC) -fsanitize=fuzzer -Wl,--as-needed $^ $(LIBRARIES) -o $@

$(BUILD)/fuzz/%-replay: $(addprefix $(BUILD)/sanitized/,tests/fuzz/%_fuzz.o tests/fuzz/fuzz.o \
		tests/fuzz/replay.o modules.a)
	@mkdir -p $(@D)
	@$(CC) $(SANITIZE) -Wl,--as-needed $^ $(LIBRARIES) -o $@

.PHONY: fuzz fuzz-corpus test-fuzz
fuzz: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%-fuzzer)
	@tests/fuzz/run fuzz $(BUILD)/fuzz $(or $(SECONDS),600) $(FUZZ_TARGETS)

fuzz-corpus: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%-fuzzer)
	@tests/fuzz/run minimise $(BUILD)/fuzz 0 $(FUZZ_TARGETS)

test-fuzz: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%-replay)
	@for name in $(FUZZ_TARGETS); do \
		$(BUILD)/fuzz/$$name-replay tests/fuzz/corpus/$$name/* || exit; done

-include $(FUZZ_OBJECTS:.o=.d) $(wildcard $(BUILD)/*/tests/fuzz/*.d $(BUILD)/fuzz/objects/tests/fuzz/*.d)
