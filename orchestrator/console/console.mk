# Builds the console into $(BUILD)/console. Paths are relative to the top of the repository.

CONSOLE = orchestrator/console
CONSOLE_FILES = $(addprefix $(BUILD)/console/,index.html console.js console.css icon.svg verify.html)
CONSOLE_SOURCES := $(shell find $(CONSOLE)/src -type f)
CONSOLE_TOOL = node_modules/.bin
CONSOLE_PRETTIER = $(CONSOLE_TOOL)/prettier --config ../../tests/.prettierrc --log-level warn
CONSOLE_NPM = --ignore-scripts --no-audit --no-fund --loglevel=error

# Bundling needs only the dependencies. The tools for lint are added later, beside them.
$(CONSOLE)/node_modules/.for-build: $(CONSOLE)/package-lock.json | packages
	cd $(CONSOLE) && npm ci --omit=dev $(CONSOLE_NPM)
	@touch $@

$(CONSOLE)/node_modules/.for-lint: $(CONSOLE)/node_modules/.for-build
	cd $(CONSOLE) && npm install --include=dev --no-save $(CONSOLE_NPM)
	@touch $@

$(addprefix $(BUILD)/console/,console.js console.css verify.html) &: $(CONSOLE_SOURCES) \
		$(CONSOLE)/tsconfig.json $(CONSOLE)/inline.mjs $(CONSOLE)/node_modules/.for-build
	@echo "BUNDLE $(CONSOLE)"
	@$(CONSOLE)/$(CONSOLE_TOOL)/esbuild console=$(CONSOLE)/src/main.tsx \
		verify=$(CONSOLE)/src/verify/main.tsx --outdir=$(BUILD)/console \
		--bundle --minify --format=esm --target=es2022 --log-level=warning
	@node $(CONSOLE)/inline.mjs $(BUILD)/console/verify.js $(BUILD)/console/verify.css >$(BUILD)/console/verify.html

$(BUILD)/console/index.html $(BUILD)/console/icon.svg: $(BUILD)/console/%: $(CONSOLE)/%
	@mkdir -p $(@D) && cp $< $@

.PHONY: console console-lint console-format
console: $(CONSOLE_FILES)

console-lint: $(CONSOLE)/node_modules/.for-lint
	cd $(CONSOLE) && $(CONSOLE_TOOL)/tsc --noEmit
	cd $(CONSOLE) && $(CONSOLE_TOOL)/eslint src
	@cd $(CONSOLE) && $(CONSOLE_PRETTIER) --check src index.html inline.mjs

console-format: $(CONSOLE)/node_modules/.for-lint
	@cd $(CONSOLE) && $(CONSOLE_PRETTIER) --write src index.html inline.mjs
