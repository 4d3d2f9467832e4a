# make          build build/vitrine and its helper programs
# make run      start the server; pass flags as ARGS="--allow localhost"
# make demo     a sample agent on a local site, ending in a verified bundle
# make test-quick   in under a minute, for any user: unit tests, the layout, and the main job end to end
# make test     test-unit, test-fuzz, test-tree, test-e2e, other people's clients (test-clients), and
#               nodes that share a bucket (test-nodes). It needs root and micromamba. FILES picks for a part.
# make test-apps    the long tasks on Gitea, JupyterLab and DokuWiki; `make test` has them on Gitea alone
# make test-vm      sessions in the tier vm, emulated where there is no KVM
# make test-system  the package, the unit, cgroups, AppArmor and the image, in a guest (PARTS)
# make fleet-test   three nodes under Nomad and HAProxy, and the Kubernetes manifests (PARTS)
# make lint     clang-format, clang-tidy, ESLint, tsc and the folders' rules (lint-layout)
# make format   formats the C and the scripts
# make bench    speed and memory beside peers (PARTS, QUICK=1, PEERS=0, MASKED=0, SESSIONS, the server's ARGS)
# make chaos    200 seeded kills (KILLS, SEED); `make soak`: 2,000 sessions (SESSIONS)
# make monitor  the monitor against scripted hijackings and ordinary sessions (PARTS, SESSIONS, SEED)
# make reruns   records a task on each of three real applications, and runs it again 20 times offline
# make fuzz     libFuzzer on each parser (SECONDS, TARGETS); `make test` replays the corpus
# make test-sanitized   the end-to-end tests against programs built with ASan and UBSan
# make install  or `make deb`; see orchestrator/deploy/install.mk
# Each installs the Debian packages that it lacks. INSTALL_PACKAGES=true switches that off.

MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
.DELETE_ON_ERROR:
.SECONDARY:

BUILD ?= build
AT_ONCE ?= 2
# How far the analyzer follows each function. Its own default, 225000, takes several times as long.
TIDY_STEPS ?= 20000
INSTALL_PACKAGES ?= orchestrator/deploy/install-packages
CFLAGS ?= -O2 -g
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LANGUAGE = -std=gnu17 -D_GNU_SOURCE -I. -isystem /usr/share/include/llhttp
WARNINGS = -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
# FORTIFY needs optimisation and hides faults from the sanitizers. A level in CFLAGS is respected.
FORTIFY = $(if $(filter -O0 -fsanitize=%,$(CFLAGS))$(findstring _FORTIFY_SOURCE,$(CFLAGS)),,\
	-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
CONTROL_FLOW_x86_64 = -fcf-protection=full
CONTROL_FLOW_aarch64 = -mbranch-protection=standard
ARCHITECTURE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection -Wformat -Werror=format-security \
	$(FORTIFY) $(CONTROL_FLOW_$(ARCHITECTURE))
LINKING = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed
LIBRARIES = -luv -ljansson -lsodium -lidn2 -lseccomp -lsqlite3 -lwebsockets -larchive -lcurl \
	-lssl -lcrypto -lmagic -lnettle -lavformat -lavcodec -lswscale -lavutil -lvncserver -ljpeg \
	-lxkbcommon -lpsl -ljose -lunistring -lbrotlidec -lkmod -lz -lm

FOLDERS = base cdp identity profiles recorder orchestrator
SOURCES := $(sort $(shell find $(FOLDERS) -name node_modules -prune -o -name '*.c' -print))
MODULES = $(filter-out %_main.c,$(SOURCES))
TEST_SOURCES := $(sort $(shell find tests \( -name node_modules -o -path tests/fuzz \) -prune -o -name '*.c' -print))
UNIT_TESTS = $(filter-out %_main.c,$(TEST_SOURCES))
C_FILES := $(shell find $(FOLDERS) tests -name node_modules -prune -o -name '*.[ch]' -print)
SCRIPTS := $(shell find $(FOLDERS) tests \( -name node_modules -o -path orchestrator/console \) -prune \
	-o -name '*.js' -print -o -name '*.mjs' -print)
PRETTIER = tests/node_modules/.bin/prettier --config tests/.prettierrc --log-level warn
PROGRAMS = $(addprefix $(BUILD)/vitrine,-server -host -init -recorder -live -evidence -timestamp \
	-webhook -tools -learn -oidc -vm -guest -probe) $(BUILD)/vitrine

# Debian 12 ships llhttp as sources; later releases have a library.
ifeq ($(wildcard /usr/include/llhttp.h),)
LLHTTP = $(addprefix $(BUILD)/llhttp/,api.o http.o llhttp.o)
else
LIBRARIES += -lllhttp
endif

.PHONY: all run demo test test-quick test-unit test-tree test-e2e test-clients test-nodes test-apps test-vm test-tools \
	test-clients-and-nodes fleet-test released-inputs test-sanitized bench chaos soak monitor reruns lint lint-layout lint-tools format \
	clean packages
all: $(PROGRAMS)

# One installer at a time, for the largest need among the goals.
NEED = $(if $(filter-out lint-layout,$(filter lint% format,$(MAKECMDGOALS))),lint,$(if $(filter fleet-test,$(MAKECMDGOALS)),fleet,$(if \
	$(filter test-vm,$(MAKECMDGOALS)),vm,$(if $(filter test% demo bench chaos soak monitor reruns,$(MAKECMDGOALS)),test,build))))
packages:
	@$(INSTALL_PACKAGES) $(NEED)

$(BUILD)/objects/%.o: %.c | packages
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CFLAGS) -MMD -MP -c $< -o $@

# Without optimisation, this takes half as long.
$(BUILD)/sanitized/%.o: %.c | packages
	@mkdir -p $(@D)
	@echo "CC $< (sanitized)"
	@$(CC) $(LANGUAGE) $(if $(filter tests/%,$<),-Wall,$(WARNINGS)) $(SANITIZE) -O0 -MMD -MP -c $< -o $@

# The compiler does not list the files that base/embed.h puts into objects.
EMBEDDING := $(shell grep -l EMBED_TEXT $(SOURCES))
EMBEDDING_OBJECTS = $(foreach kind,objects sanitized,$(EMBEDDING:%.c=$(BUILD)/$(kind)/%.o))
$(EMBEDDING_OBJECTS): $(filter-out tests/%,$(SCRIPTS)) recorder/evidence/report.css docs/openapi.json

include orchestrator/console/console.mk
CONSOLE_OBJECTS = $(foreach kind,objects sanitized,$(BUILD)/$(kind)/orchestrator/server/api/rest/console_routes.o)
$(CONSOLE_OBJECTS): $(addprefix $(BUILD)/console/,index.html console.js console.css icon.svg verify.html)
$(CONSOLE_OBJECTS): private LANGUAGE += -Wa,-I$(BUILD)

$(BUILD)/llhttp/%.o: | packages
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(HARDENING) $(CFLAGS) -w -c /usr/share/llhttp/$*.c -o $@

# Each program takes from the archive, and loads from the libraries, only what it uses.
$(BUILD)/objects/modules.a: $(MODULES:%.c=$(BUILD)/objects/%.o) $(LLHTTP)
$(BUILD)/sanitized/modules.a: $(MODULES:%.c=$(BUILD)/sanitized/%.o) $(LLHTTP)
%/modules.a:
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/vitrine: $(BUILD)/objects/orchestrator/cli/commands/cli_main.o
$(BUILD)/vitrine-server: $(BUILD)/objects/orchestrator/server/server_main.o
$(BUILD)/vitrine-host: $(BUILD)/objects/orchestrator/session/host_main.o
$(BUILD)/vitrine-init: $(BUILD)/objects/orchestrator/sandbox/inside/init_main.o
$(BUILD)/vitrine-vm: $(BUILD)/objects/orchestrator/sandbox/inside/vm_main.o
$(BUILD)/vitrine-probe: $(BUILD)/objects/orchestrator/sandbox/inside/probe_main.o
$(BUILD)/vitrine-recorder: $(BUILD)/objects/recorder/video/recorder_main.o
$(BUILD)/vitrine-live: $(BUILD)/objects/recorder/live/live_main.o
$(BUILD)/vitrine-webhook: $(BUILD)/objects/orchestrator/server/events/webhook_main.o
$(BUILD)/vitrine-tools: $(BUILD)/objects/orchestrator/tools/tools_main.o
$(BUILD)/vitrine-learn: $(BUILD)/objects/orchestrator/learning/learn_main.o
$(BUILD)/vitrine-oidc: $(BUILD)/objects/orchestrator/oidc/oidc_main.o
$(BUILD)/vitrine-evidence: $(BUILD)/objects/recorder/evidence/evidence_main.o
$(BUILD)/vitrine-timestamp: $(BUILD)/objects/recorder/evidence/timestamp_main.o
$(BUILD)/bucket-driver: $(BUILD)/objects/tests/fleet/driver_main.o
$(filter-out %-guest,$(PROGRAMS)) $(BUILD)/bucket-driver: $(BUILD)/objects/modules.a
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LINKING) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -o $@

# A guest's first program has no libraries to load, so no sanitizer can be built into it, and it ignores CFLAGS.
GUEST_SOURCES = base/memory.c $(patsubst %,orchestrator/sandbox/inside/%.c,guest_main guest_watch conduit supervisor)
$(BUILD)/vitrine-guest: private FORTIFY = -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
$(BUILD)/vitrine-guest: $(GUEST_SOURCES) $(wildcard orchestrator/sandbox/inside/*.h) | packages
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) -O2 -static-pie $(filter-out -pie,$(LINKING)) $(GUEST_SOURCES) -o $@

$(BUILD)/unit-tests: $(UNIT_TESTS:%.c=$(BUILD)/sanitized/%.o) $(BUILD)/sanitized/modules.a
	@echo "LD $@"
	@$(CC) $(SANITIZE) -Wl,--as-needed $^ -lcriterion $(LIBRARIES) -o $@

tests/node_modules/.package-lock.json: tests/package-lock.json | packages
	cd tests && npm ci --no-audit --no-fund --loglevel=error

NODE_READY = tests/node_modules/.package-lock.json
NODE = VITRINE_BIN=$(abspath $(BUILD))/vitrine node

run: all
	@exec $(BUILD)/vitrine serve --show-url $(ARGS)

demo: all $(NODE_READY)
	@$(NODE) tests/demo/demo.mjs $(BUILD)/demo

# Each part runs even if one before it has failed, so that one run shows every failure.
RUN_PARTS = failed=; for part in $(1); do $(MAKE) $$part $(2) || failed="$$failed $$part"; done; \
	[ -z "$$failed" ] || { echo "These parts failed:$$failed" >&2; exit 1; }
NODE_TEST = $(NODE) --test --test-reporter=spec
E2E_FILES = $(filter-out tests/e2e/alone/%,$(wildcard tests/e2e/*/*.test.mjs))
ALL_APPS = Gitea,JupyterLab,DokuWiki
QUICK_FILES = $(patsubst %,tests/e2e/%.test.mjs,cli/commands storage/released api/openapi api/roles)

# The tools come first, so that a missing micromamba stops the run before the build.
test: test-tools
	@$(MAKE) all $(BUILD)/unit-tests $(NODE_READY)
	@+$(call RUN_PARTS,test-unit test-fuzz test-tree test-e2e test-clients-and-nodes)

# Both spend much of their time waiting, so they run side by side.
test-clients-and-nodes:
	@$(MAKE) --keep-going --output-sync test-clients test-nodes

test-quick: all $(BUILD)/unit-tests $(NODE_READY)
	@+$(call RUN_PARTS,test-unit test-tree lint-layout test-e2e,FILES='$(QUICK_FILES)')

test-tools:
	@tests/support/install-apps >/dev/null
	@tests/support/install-replayweb >/dev/null
	@tests/support/install-libcurl $(abspath $(BUILD)) >/dev/null

test-unit: $(BUILD)/unit-tests
	$(BUILD)/unit-tests

# These read the source tree and the manual, and need no build.
test-tree: | packages
	$(NODE_TEST) tests/layout/*.test.mjs tests/docs/*.test.mjs

# A browser that is short of processor time draws late, so the files in alone/ run by themselves.
test-e2e: all $(NODE_READY) $(if $(FILES),,test-tools)
	$(NODE_TEST) --test-concurrency=$(AT_ONCE) $(or $(FILES),$(E2E_FILES))
	$(if $(FILES),,$(NODE_TEST) --test-concurrency=1 tests/e2e/alone/*.test.mjs)

test-apps: all $(NODE_READY) test-tools
	APPS=$(ALL_APPS) $(NODE_TEST) --test-concurrency=$(AT_ONCE) tests/e2e/recorder/real-tasks.test.mjs \
		tests/e2e/archive/real-reruns.test.mjs

test-vm: all $(NODE_READY)
	$(NODE_TEST) tests/vm/sessions.mjs

test-clients: all $(NODE_READY)
	@VITRINE_BIN=$(abspath $(BUILD))/vitrine tests/clients/run $(abspath $(BUILD))/node $(FILES)

test-nodes: all $(BUILD)/unit-tests $(BUILD)/bucket-driver $(NODE_READY)
	@VITRINE_BIN=$(abspath $(BUILD))/vitrine AT_ONCE=$(AT_ONCE) tests/fleet/run $(abspath $(BUILD))/seaweedfs $(FILES)

# Writes tests/inputs/released/ with another build: make released-inputs RELEASED=FOLDER/build/vitrine
released-inputs: $(NODE_READY)
	@VITRINE_BIN=$(abspath $(or $(RELEASED),$(error RELEASED must name the vitrine program of a release))) \
		tests/fleet/run $(abspath $(BUILD))/seaweedfs tests/released/write.mjs

fleet-test: all $(NODE_READY)
	@VITRINE_BIN=$(abspath $(BUILD))/vitrine tests/fleet/cluster/run $(abspath $(BUILD))/cluster $(PARTS)

chaos soak monitor: all $(NODE_READY)
	@$(NODE) tests/stress/$@.mjs

reruns: all $(NODE_READY)
	@RERUNS=20 APPS=$(or $(APPS),$(ALL_APPS)) $(NODE) tests/stress/reruns.mjs

test-sanitized:
	@ASAN_OPTIONS=detect_leaks=1 $(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' test-e2e

bench: all $(NODE_READY)
	@VITRINE_BIN=$(abspath $(BUILD))/vitrine tests/bench/run $(abspath $(BUILD))/node $(PARTS)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | packages
	@echo "clang-tidy $<"
	@clang-tidy --quiet $< -- $(LANGUAGE) -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS) 2>/dev/null
	@mkdir -p $(@D) && touch $@

lint: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES))) $(NODE_READY) console-lint \
		lint-layout
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck tests/support/install-*
	tests/node_modules/.bin/eslint --config tests/eslint.config.js $(SCRIPTS)
	@$(PRETTIER) --check $(SCRIPTS) recorder/evidence/report.css

lint-layout: | packages
	node tests/layout/check.mjs $(FOLDERS)

lint-tools: $(NODE_READY) $(CONSOLE)/node_modules/.for-lint

format: $(NODE_READY) console-format
	@clang-format -i $(C_FILES)
	@$(PRETTIER) --write $(SCRIPTS) recorder/evidence/report.css

clean:
	rm -rf $(BUILD)

-include orchestrator/deploy/install.mk
-include tests/fuzz/fuzz.mk
-include $(patsubst %.c,$(BUILD)/objects/%.d,$(SOURCES) $(TEST_SOURCES)) \
	$(patsubst %.c,$(BUILD)/sanitized/%.d,$(MODULES) $(UNIT_TESTS))
